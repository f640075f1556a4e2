#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "gyre/core/error.hpp"
#include "gyre/core/finite.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

/// What shapes attention, besides its mask.
struct AttentionOptions {
  std::optional<Index> window =
      {};  // a token sees those fewer than this many positions away, itself included
  std::optional<double> scale = {};     // of the scores; empty: 1 / sqrt(head_dim)
  std::optional<double> soft_cap = {};  // a scaled score becomes cap * tanh(score / cap)

  [[nodiscard]] double scale_for(Index head_dim) const {
    return scale.value_or(1 / std::sqrt(static_cast<double>(head_dim)));
  }
};

/// The positions [first, end) that a token sees.
struct AttentionMask {
  AttentionOptions options = {};
  bool causal = true;

  [[nodiscard]] Index first_seen(Index position) const { return position + 1 - reach(position + 1); }
  [[nodiscard]] Index end_seen(Index position, Index length) const {
    return position + (causal ? 1 : reach(length - position));
  }

 private:
  [[nodiscard]] Index reach(Index most) const { return (std::min)(options.window.value_or(most), most); }
};

/// q, k and v, or their gradients.
template <class Rows>
struct Qkv {
  Rows q, k, v;
};

inline void validate(const AttentionOptions& options) {
  if (options.window)
    require(*options.window > 0, "the attention window must be positive, not {}", *options.window);
  if (options.scale) require_positive(*options.scale, "the attention scale");
  if (options.soft_cap) require_positive(*options.soft_cap, "the soft cap of attention's scores");
}

}  // namespace gyre
