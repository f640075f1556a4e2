#pragma once

#include "gyre/kernels/detail/operands.hpp"

// The way in and out of a small job. It reads either storage order, and its result waits on the stack, so
// `out` may overlap any input.

namespace gyre::detail {

template <class Scalar, Dense X>
GYRE_INLINE Table<Scalar> table_of(const X& x, Scratch& scratch) {
  if constexpr (Strided<X> && std::is_same_v<typename X::Scalar, Scalar>) {
    return {x.data(), x.rows(), x.rowStride(), x.colStride()};
  } else {
    return table_of<Scalar>(rows_of<Scalar>(x, scratch), scratch);
  }
}

/// Room for a small job's result.
template <class Scalar>
struct SmallResult {
  alignas(64) Scalar numbers[kSmallRows * kPanelWidth];

  template <class Out>
  GYRE_INLINE void copy_to(Out& out) const {
    for (Index row = 0; row < out.rows(); ++row) {
      for (Index col = 0; col < out.cols(); ++col)
        out.coeffRef(row, col) = static_cast<typename Out::Scalar>(numbers[row * kPanelWidth + col]);
    }
  }
};

}  // namespace gyre::detail
