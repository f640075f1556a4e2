#pragma once

#include "gyre/kernels/recorder.hpp"

namespace gyre {

namespace reference {

template <class X>
Matrix<typename X::Scalar> softmax(const X& scores) {
  Matrix<typename X::Scalar> x = scores.matrix();
  for (Index row = 0; row < x.rows(); ++row) {
    x.row(row) = (x.row(row).array() - x.row(row).maxCoeff()).exp();
    x.row(row) /= x.row(row).sum();
  }
  return x;
}

/// y is the softmax itself.
template <class Y, class Dy>
Matrix<typename Y::Scalar> softmax_backward(const Y& y, const Dy& dy) {
  const Matrix<typename Y::Scalar> products = y.array() * dy.array();
  return products - products.rowwise().sum().asDiagonal() * y.matrix();
}

}  // namespace reference

/// The softmax of each row. A share too small to matter is 2^-100 (double: 2^-900) of the largest, never 0.
template <Dense X, Writable Out>
void softmax(const X& x, Out&& out, Workspace& workspace) {
  using Scalar = Wide<typename X::Scalar>;
  require(x.cols() > 0, "x has 0 columns");
  require_shape(out, x.rows(), x.cols(), "out");
  const auto record = [](auto& recorder, const auto& in, const auto& to) { recorder.softmax(in, to); };
  if (detail::was_recorded("softmax", x, out, workspace, record)) return;
  if constexpr (Tuned<Scalar>) {
    const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& rows) {
      workspace.for_each(rows.rows(), 60 + rows.cols() / 2, [&](Index row) {
        detail::dispatch(detail::SoftmaxJob<Scalar>{rows.row_data(row), rows.cols(), result.row_data(row)});
      });
    };
    detail::on_rows<Scalar, detail::InPlace::yes>(workspace, out, kernel, x);
  } else {
    detail::deliver(reference::softmax(x), out);
  }
}

template <Dense X>
Matrix<typename X::Scalar> softmax(const X& x, ThreadPool* pool = nullptr) {
  Workspace workspace(pool);
  return detail::into_new_matrix(
      x, workspace, [&](const auto& rows, auto& out, Index /*first_row*/) { softmax(rows, out, workspace); });
}

/// Turns `gradient` from that of y, a softmax, into that of its input.
template <Tuned Scalar>
void softmax_backward(View<const Scalar> y, View<Scalar> gradient, Workspace& workspace) {
  require_shape(gradient, y.rows(), y.cols(), "the gradient");
  workspace.for_each(y.rows(), 30 + y.cols() / 4, [&](Index row) {
    detail::dispatch(detail::SoftmaxBackwardJob<Scalar>{y.row_data(row), y.cols(), gradient.row_data(row)});
  });
}

}  // namespace gyre
