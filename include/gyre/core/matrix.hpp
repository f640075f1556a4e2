#pragma once

#include <Eigen/Core>
#include <type_traits>

#include "gyre/core/error.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

/// What gyre owns and returns: one token a row. Unaligned, so that it may cross between source files that
/// were compiled for different vector widths.
template <class Scalar>
using Matrix = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor | Eigen::DontAlign>;

/// An Eigen matrix, map or block whose rows each lie in one piece of memory.
template <class Derived>
concept ContiguousRows = (Derived::Flags & Eigen::DirectAccessBit) != 0 &&
                         Derived::InnerStrideAtCompileTime == 1 && Derived::IsRowMajor != 0;

template <class T>
using ViewMap =
    Eigen::Map<std::conditional_t<std::is_const_v<T>, const Matrix<std::remove_const_t<T>>, Matrix<T>>,
               Eigen::Unaligned, Eigen::OuterStride<>>;

/// Rows that someone else owns: an Eigen map that a Matrix, or a block of one, converts to.
/// `View<const float>` only reads. As with any map, assigning to a view copies numbers into its rows.
template <class T>
class View : public ViewMap<T> {
 public:
  View() : View(nullptr, 0, 0, 0) {}
  View(T* first, Index row_count, Index col_count, Index stride)
      : ViewMap<T>(first, row_count, col_count, Eigen::OuterStride<>(stride)) {}

  template <class Rows>
    requires ContiguousRows<std::remove_cvref_t<Rows>> &&
             std::is_convertible_v<decltype(std::declval<Rows&>().data()), T*>
  View(Rows&& source) : View(source.data(), source.rows(), source.cols(), source.outerStride()) {}

  View(const View&) = default;
  View& operator=(const View&) = default;
  using ViewMap<T>::operator=;

  /// Like a span, a const view still writes.
  [[nodiscard]] T* row_data(Index index) const {
    return const_cast<T*>(this->data()) + index * this->outerStride();
  }

  [[nodiscard]] View slice(Index first_row, Index count) const {
    return {row_data(first_row), count, this->cols(), this->outerStride()};
  }

  [[nodiscard]] View columns(Index first_col, Index count) const {
    return {row_data(0) + first_col, this->rows(), count, this->outerStride()};
  }
};

/// A plain buffer as [rows, cols].
template <class T>
View<T> view_of(T* data, Index rows, Index cols) {
  return {data, rows, cols, cols};
}

template <class Rows>
auto view_of(Rows&& rows) {
  return View<std::remove_pointer_t<decltype(rows.data())>>(rows);
}

/// Throws an Error that calls x `name`, unless it is [rows, cols].
template <class X>
void require_shape(const X& x, Index rows, Index cols, const char* name) {
  require(x.rows() == rows && x.cols() == cols, "{} is {} x {}, not {} x {}", name, x.rows(), x.cols(), rows,
          cols);
}

}  // namespace gyre
