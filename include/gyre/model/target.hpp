#pragma once

#include "gyre/core/matrix.hpp"
#include "gyre/kernels/operands.hpp"

namespace gyre {

/// Where a layer's result goes: over the rows of a matrix, or, from `add_to`, onto them.
template <class Scalar>
struct Target {
  template <class Rows>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): constrained
    requires std::is_convertible_v<Rows, View<Scalar>>
  Target(Rows&& matrix) : rows(matrix) {}

  [[nodiscard]] detail::Destination<Scalar> destination() const {
    return {rows.row_data(0), rows.outerStride(), accumulate, scale};
  }

  View<Scalar> rows;
  bool accumulate = false;
  Scalar scale = 1;
};

/// rows += scale * result, done as the result is written.
template <class Rows, class Scalar = typename std::remove_cvref_t<Rows>::Scalar>
Target<Scalar> add_to(Rows&& rows, double scale = 1) {
  Target<Scalar> target(rows);
  target.accumulate = true;
  target.scale = static_cast<Scalar>(scale);
  return target;
}

}  // namespace gyre
