#pragma once

#include <optional>

#include "gyre/core/types.hpp"

namespace gyre {

/// How a model's makers would have it sampled. Each applies where the caller leaves that option unset.
struct GenerationDefaults {
  std::optional<double> temperature = {};
  std::optional<Index> top_k = {};
  std::optional<double> top_p = {};
  std::optional<double> min_p = {};
  std::optional<double> repetition_penalty = {};
  bool operator==(const GenerationDefaults&) const = default;
};

}  // namespace gyre
