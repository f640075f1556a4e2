#pragma once

#include <optional>

namespace gyre {

/// A norm, and the tensors [width] that it reads.
enum class NormKind {
  rms,           // RMSNorm: `weight` is the gain
  rms_offset,    // RMSNorm: the gain is 1 + `offset`
  layer,         // LayerNorm: `weight` and `bias`
  layer_no_bias  // LayerNorm: `weight`
};

/// The settings of a Norm layer.
struct NormConfig {
  NormKind kind = NormKind::rms;
  std::optional<double> epsilon = {};  // empty: the kernel's default
};

}  // namespace gyre
