#pragma once

#include "gyre/simd/jobs.hpp"

// Whole calls of a few hundred multiplications, for which setting up the tiles would cost more than the work.

namespace gyre::detail {

/// A matrix in either storage order.
template <class Scalar>
struct Table {
  const Scalar* data;
  Index rows;
  Index row_step;
  Index col_step;
};

/// The most rows of a small job.
inline constexpr Index kSmallRows = 16;

/// Whether some rows by these weights are small. A step multiplies 32 bytes.
template <class Scalar>
GYRE_INLINE bool is_small(Index rows, const WeightView& weights) {
  const Index row_steps = divide_up(weights.outputs * Index{sizeof(Scalar)}, 32);
  const Index most = weights.format != kFormatOf<Scalar> ? 32
                     : rows == 1                         ? 256
                                                         : 128;  // halves are staged first
  return rows <= kSmallRows && weights.outputs > 0 && weights.inputs <= kPanelWidth &&
         weights.outputs <= kPanelWidth && rows * weights.inputs * row_steps <= most &&
         !is_quantized(weights.format) && !weights.in_pairs();
}

template <class Scalar>
struct SmallProductJob {
  Table<Scalar> x;
  const Affine<Scalar>* linear;
  Scalar* out;  // [rows][kPanelWidth]
};

/// down(activation(up x)) or, if the gate has weights, down(activation(gate x) * up x).
template <class Scalar>
struct SmallMlpJob {
  Table<Scalar> x;
  const Affine<Scalar>* gate;
  const Affine<Scalar>* up;
  const Affine<Scalar>* down;
  Activation activation;
  Scalar* out;  // [rows][kPanelWidth]
};

}  // namespace gyre::detail
