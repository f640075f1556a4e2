#pragma once

#include "gyre/core/activation.hpp"
#include "gyre/core/types.hpp"

// The jobs that only backward passes use. `gradient` is one row: that of the result going in, and that of x
// coming out.

namespace gyre::detail {

/// Of activation(x) * factor.
template <class Scalar>
struct ActivateBackwardJob {
  const Scalar* x;
  Scalar* factor;  // null for none; becomes its own gradient
  Index width;
  Activation activation;
  Scalar* gradient;
  Scalar* result;  // if not null, gets the forward result, which then need not be kept; may be x
};

/// Of RMSNorm or, if `centred`, LayerNorm.
template <class Scalar>
struct NormBackwardJob {
  const Scalar* x;
  const Scalar* gain;
  Index width;
  Scalar epsilon;
  bool centred;
  Scalar* gradient;
  Scalar* gain_gradient;  // is added to
};

template <class Scalar>
struct SoftmaxBackwardJob {
  const Scalar* probabilities;
  Index width;
  Scalar* gradient;
};

template <class Scalar>
struct SoftCapBackwardJob {
  const Scalar* y;
  Index width;
  Scalar cap;
  Scalar* gradient;
};

/// Of one term, weight * x, of a weighted sum whose gradient is dy.
template <class Scalar>
struct MixBackwardJob {
  const Scalar* dy;
  Index width;
  Scalar weight;
  Scalar* x;                // becomes its own gradient
  Scalar* weight_gradient;  // is added to
};

/// The loss of one row of logits, which become `weight` times its gradient.
template <class Scalar>
struct CrossEntropyJob {
  Scalar* logits;
  Index width;
  Index target;
  Scalar weight;
  double* loss;
};

/// sums[rows, width] of x[rows, depth] * weights[depth, width], all read where they lie: for operands that
/// are in the cache already. The width is a multiple of 16, and the rows are at most kBandRows.
template <class Scalar>
struct DirectProductJob {
  const Scalar* x;
  Index x_stride;
  Index rows;
  Index depth;
  const Scalar* weights;
  Index weight_stride;
  Index width;
  Scalar* sums;
  Index sum_stride;
  bool accumulate;
};

}  // namespace gyre::detail
