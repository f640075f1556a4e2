#pragma once

#include "gyre/core/types.hpp"

// The jobs of the kernels that carry a state from row to row.

namespace gyre::detail {

/// One row of a convolution along time, channel by channel.
template <class Scalar>
struct ConvolveJob {
  const Scalar* const* inputs;  // [taps] rows, the oldest first
  const Scalar* weights;        // [taps][channels]
  const Scalar* bias;
  Index taps;
  Index channels;
  Scalar* out;
};

/// The delta rule treats each column of its state on its own. This many go together, and with keys of 128
/// they stay in the first-level cache from row to row.
template <class Scalar>
inline constexpr Index kDeltaColumns = divide_up(128, sizeof(Scalar));

/// Takes some columns of one head's state through `rows` rows.
template <class Scalar>
struct DeltaRuleJob {
  Scalar* state;  // [key_dim][kDeltaColumns]
  Index key_dim;
  Index columns;  // those in use
  Index rows;
  Index stride;  // of all five inputs
  const Scalar* q;
  const Scalar* k;
  const Scalar* v;
  const Scalar* decay;
  const Scalar* beta;
  Scalar* out;
  Index out_stride;
};

}  // namespace gyre::detail
