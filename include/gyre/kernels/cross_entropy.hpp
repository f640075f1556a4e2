#pragma once

#include <cmath>
#include <numeric>
#include <span>

#include "gyre/kernels/embedding.hpp"
#include "gyre/kernels/softmax.hpp"

// The loss of logits [rows, vocabulary], summed over the rows: -log(softmax(logits)[target]), in nats.

namespace gyre {

namespace reference {

template <class X>
typename X::Scalar cross_entropy(const X& logits, std::span<const Token> targets) {
  using std::log;
  typename X::Scalar sum{0};
  for (Index row = 0; row < logits.rows(); ++row) {
    const auto shifted = (logits.row(row).array() - logits.row(row).maxCoeff()).eval();
    sum += log(shifted.exp().sum()) - shifted(targets[to_size(row)]);
  }
  return sum;
}

template <class X>
Matrix<typename X::Scalar> cross_entropy_backward(const X& logits, std::span<const Token> targets) {
  Matrix<typename X::Scalar> gradient = reference::softmax(logits);
  for (Index row = 0; row < logits.rows(); ++row)
    gradient(row, targets[to_size(row)]) -= typename X::Scalar{1};
  return gradient;
}

}  // namespace reference

/// Both passes in one: returns the loss, and turns the logits into `weight` times its gradient.
template <Tuned Scalar>
double cross_entropy_backward(View<Scalar> logits, std::span<const Token> targets, double weight,
                              Workspace& workspace) {
  require(std::ssize(targets) == logits.rows(), "there are {} targets for {} rows", targets.size(),
          logits.rows());
  require_in_vocabulary(targets, logits.cols());
  Scratch scratch(workspace);
  const std::span losses = scratch.array<double>(logits.rows());
  workspace.for_each(logits.rows(), 100 + logits.cols(), [&](Index row) {
    detail::dispatch(detail::CrossEntropyJob<Scalar>{logits.row_data(row), logits.cols(),
                                                     targets[to_size(row)], static_cast<Scalar>(weight),
                                                     &losses[to_size(row)]});
  });
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

}  // namespace gyre
