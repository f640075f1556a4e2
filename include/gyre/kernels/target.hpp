#pragma once

#include <type_traits>

#include "gyre/core/matrix.hpp"

namespace gyre {

/// Where a result goes: over the rows of a row-major matrix or, from `add_to`, onto them.
template <class Scalar>
struct Target {
  template <class Rows>
    requires std::is_convertible_v<Rows, View<Scalar>>
  Target(Rows&& matrix) : view(matrix) {}
  Target(const Target&) = default;
  Target& operator=(const Target&) = delete;  // assigning to a view would copy numbers

  [[nodiscard]] Index rows() const { return view.rows(); }
  [[nodiscard]] Index cols() const { return view.cols(); }

  View<Scalar> view;
  bool accumulate = false;
  Scalar scale{1};
};

template <class T>
concept IsTarget = std::is_same_v<std::remove_cvref_t<T>, Target<decltype(std::remove_cvref_t<T>::scale)>>;

/// rows = scale * result, done as the result is written.
template <class Rows, class Scalar = typename std::remove_cvref_t<Rows>::Scalar>
Target<Scalar> write_to(Rows&& rows, double scale) {
  Target<Scalar> target(rows);
  target.scale = static_cast<Scalar>(scale);
  return target;
}

/// rows += scale * result, done as the result is written.
template <class Rows>
auto add_to(Rows&& rows, double scale = 1) {
  auto target = write_to(rows, scale);
  target.accumulate = true;
  return target;
}

}  // namespace gyre
