#pragma once

#include "gyre/core/finite.hpp"
#include "gyre/kernels/recorder.hpp"

// cap * tanh(x / cap): x itself near 0, and never beyond the cap.

namespace gyre {

namespace reference {

template <class X>
Matrix<typename X::Scalar> soft_cap(const X& x, double cap) {
  const auto bound = static_cast<typename X::Scalar>(cap);
  return (x.array() / bound).tanh() * bound;
}

/// y is the result itself.
template <class Y, class Dy>
Matrix<typename Y::Scalar> soft_cap_backward(const Y& y, double cap, const Dy& dy) {
  using Scalar = typename Y::Scalar;
  return dy.array() * (Scalar{1} - (y.array() / static_cast<Scalar>(cap)).square());
}

}  // namespace reference

template <Dense X, Writable Out>
void soft_cap(const X& x, double cap, Out&& out, Workspace& workspace) {
  using Scalar = Wide<typename X::Scalar>;
  require_positive(cap, "the soft cap");
  require_shape(out, x.rows(), x.cols(), "out");
  const auto record = [&](auto& recorder, const auto& in, const auto& to) { recorder.soft_cap(in, cap, to); };
  if (detail::was_recorded("soft_cap", x, out, workspace, record)) return;
  if constexpr (Tuned<Scalar>) {
    const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& rows) {
      workspace.for_each(rows.rows(), 30 + rows.cols(), [&](Index row) {
        detail::dispatch(detail::SoftCapJob<Scalar>{rows.row_data(row), rows.cols(), static_cast<Scalar>(cap),
                                                    result.row_data(row)});
      });
    };
    detail::on_rows<Scalar, detail::InPlace::yes>(workspace, out, kernel, x);
  } else {
    detail::deliver(reference::soft_cap(x, cap), out);
  }
}

/// Turns `gradient` from that of y, the result, into that of x.
template <Tuned Scalar>
void soft_cap_backward(View<const Scalar> y, double cap, View<Scalar> gradient, Workspace& workspace) {
  require_positive(cap, "the soft cap");
  require_shape(gradient, y.rows(), y.cols(), "the gradient");
  workspace.for_each(y.rows(), 20 + y.cols() / 4, [&](Index row) {
    detail::dispatch(detail::SoftCapBackwardJob<Scalar>{y.row_data(row), y.cols(), static_cast<Scalar>(cap),
                                                        gradient.row_data(row)});
  });
}

}  // namespace gyre
