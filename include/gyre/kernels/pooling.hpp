#pragma once

#include <cmath>

#include "gyre/core/matrix.hpp"
#include "gyre/kernels/detail/operands.hpp"

namespace gyre {

/// How a sequence's rows become one.
enum class Pooling {
  first,
  last,
  max,
  mean,
  sqrt_mean,     // the sum over the square root of the count
  weighted_mean  // each row counts as often as its position, from 1
};

/// x [rows, width] to out [1, width]. Only the rows from `first` on count; if there are none, it gives zeros.
/// Rows are summed in order, so the bits do not depend on where x lies.
template <Dense X, Writable Out>
void pool_rows(const X& x, Pooling pooling, Out&& out, Index first = 0) {
  using Scalar = typename X::Scalar;
  using std::sqrt;
  require_shape(out, 1, x.cols(), "out");
  require(first >= 0, "the first row to pool is {}", first);
  out.setZero();
  if (first >= x.rows()) return;
  if (pooling == Pooling::first || pooling == Pooling::last) {
    out = x.row(pooling == Pooling::first ? first : x.rows() - 1);
  } else if (pooling == Pooling::max) {
    out = x.bottomRows(x.rows() - first).colwise().maxCoeff();
  } else {
    Scalar total{0};
    for (Index row = first; row < x.rows(); ++row) {
      const auto weight = static_cast<Scalar>(pooling == Pooling::weighted_mean ? row + 1 : 1);
      out += weight * x.row(row);
      total += weight;
    }
    out /= pooling == Pooling::sqrt_mean ? sqrt(total) : total;
  }
}

}  // namespace gyre
