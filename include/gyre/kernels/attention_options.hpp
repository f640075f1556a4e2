#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "gyre/core/error.hpp"
#include "gyre/core/finite.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

struct AttentionOptions {
  std::optional<Index> window = {};  // a token sees this many, itself included
  std::optional<double> scale = {};  // of the scores; empty: 1 / sqrt(head_dim)

  [[nodiscard]] double scale_for(Index head_dim) const {
    return scale.value_or(1 / std::sqrt(static_cast<double>(head_dim)));
  }
  [[nodiscard]] Index first_seen_from(Index position) const {
    return window ? (std::max)(position + 1 - *window, Index{0}) : 0;
  }
};

inline void validate(const AttentionOptions& options) {
  if (options.window)
    require(*options.window > 0, "the attention window must be positive, not {}", *options.window);
  if (options.scale) require_positive(*options.scale, "the attention scale");
}

}  // namespace gyre
