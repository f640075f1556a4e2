#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "gyre/core/activation.hpp"
#include "gyre/kernels/recorder.hpp"

// Kernels that treat each number on its own. `out` has x's shape.

namespace gyre {

namespace reference {

template <class X>
Matrix<typename X::Scalar> activate(const X& x, Activation activation) {
  using Scalar = typename X::Scalar;
  using std::erfc, std::exp, std::sqrt, std::atan, std::tanh;
  const Scalar one{1};
  const Scalar two{2};
  const Scalar slope = sqrt(two / atan(one));  // twice sqrt(2 / pi), since 1 + tanh(z) is 2 sigmoid(2 z)
  return x.matrix().unaryExpr([=](Scalar z) -> Scalar {
    switch (activation) {
      case Activation::identity:
        return z;
      case Activation::gelu:
        return z * Scalar(erfc(-z / sqrt(two))) / two;
      case Activation::gelu_tanh:
        return z / (one + exp(-slope * (z + Scalar(0.044715) * z * z * z)));
      case Activation::relu:
        return (std::max)(z, Scalar{0});
      case Activation::silu:
        return z / (one + exp(-z));
      case Activation::sigmoid:
        return one / (one + exp(-z));
      case Activation::tanh:
        return tanh(z);
    }
    std::unreachable();
  });
}

template <class X, class Dy>
Matrix<typename X::Scalar> activate_backward(const X& x, Activation activation, const Dy& dy) {
  using Scalar = typename X::Scalar;
  using std::erfc, std::exp, std::sqrt, std::atan, std::tanh;
  const Scalar one{1};
  const Scalar two{2};
  const Scalar slope = sqrt(two / atan(one));
  const auto times_sigmoid = [=](Scalar z, Scalar inner, Scalar inner_slope) -> Scalar {
    const Scalar sigmoid = one / (one + exp(-inner));
    return sigmoid + z * sigmoid * (one - sigmoid) * inner_slope;
  };
  return dy.matrix().cwiseProduct(x.matrix().unaryExpr([=](Scalar z) -> Scalar {
    const Scalar square = Scalar(0.044715) * z * z;
    switch (activation) {
      case Activation::identity:
        return one;
      case Activation::gelu:
        return (Scalar(erfc(-z / sqrt(two))) + z * slope / two * exp(-z * z / two)) / two;
      case Activation::gelu_tanh:
        return times_sigmoid(z, slope * z * (one + square), slope * (one + Scalar{3} * square));
      case Activation::relu:
        return z > Scalar{0} ? one : Scalar{0};
      case Activation::silu:
        return times_sigmoid(z, z, one);
      case Activation::sigmoid:
        return one / (one + exp(-z)) / (one + exp(z));
      case Activation::tanh:
        return one - tanh(z) * tanh(z);
    }
    std::unreachable();
  }));
}

template <class X, class Dy>
Matrix<typename X::Scalar> clip_backward(const X& x, double bound, const Dy& dy) {
  using Scalar = typename X::Scalar;
  return (x.array().abs() < static_cast<Scalar>(bound)).select(dy.array(), Scalar{0});
}

}  // namespace reference

namespace detail {

/// out = activation(x), times the factors if there are any.
template <class Scalar>
void activate_rows(const View<const Scalar>& x, Activation activation, const View<const Scalar>* factors,
                   const View<Scalar>& out, const Workspace& workspace) {
  workspace.for_each(x.rows(), 30 + x.cols(), [&](Index row) {
    dispatch(ActivateJob<Scalar>{x.row_data(row), x.cols(), activation, out.row_data(row),
                                 factors != nullptr ? factors->row_data(row) : nullptr});
  });
}

}  // namespace detail

/// out = x, where `out` is a matrix or a Target: `assign(x, add_to(y, scale), workspace)` adds.
template <Dense X, WritableOrTarget Out>
void assign(const X& x, Out&& out, Workspace& workspace) {
  require_shape(out, x.rows(), x.cols(), "out");
  const auto record = [](auto& recorder, const auto& in, const auto& to) { recorder.assign(in, to); };
  if (detail::was_recorded("assign", x, out, workspace, record)) return;
  if constexpr (!IsTarget<Out>) {
    Scratch scratch(workspace);
    const auto rows = scratch.matrix<typename X::Scalar>(x.rows(), x.cols());  // x may read `out`
    detail::copy(x, View(rows));
    detail::copy(rows, out);
  } else if constexpr (using Scalar = decltype(out.scale); Tuned<Scalar>) {
    const auto kernel = [&](const Target<Scalar>& result, const View<const Scalar>& rows) {
      const Scalar weight = 1;
      workspace.for_each(rows.rows(), 20 + rows.cols() / 4, [&](Index row) {
        detail::dispatch(detail::MixJob<Scalar>{rows.data(), rows.outerStride(), rows.cols(), &row, &weight,
                                                1, detail::into(result), row});
      });
    };
    detail::on_target<Scalar, detail::InPlace::yes>(workspace, out, kernel, x);
  } else {
    detail::deliver<Scalar>(x.matrix().template cast<Scalar>(), out);
  }
}

/// As `assign`, but x is a constant: in training no gradient flows back to it, and it may be any expression.
template <Dense X, WritableOrTarget Out>
void assign_constant(const X& x, Out&& out, Workspace& workspace) {
  require_shape(out, x.rows(), x.cols(), "out");
  if (!workspace.records()) return assign(x, out, workspace);
  const Matrix<typename X::Scalar> numbers = x.matrix();
  const auto record = [](auto& recorder, const auto& in, const auto& to) {
    recorder.assign_constant(in, to);
  };
  if (!detail::was_recorded("assign_constant", numbers, out, workspace, record))
    assign(numbers, out, workspace);
}

/// The real-time form of `activate`.
template <Dense X, Writable Out>
void activate(const X& x, Activation activation, Out&& out, Workspace& workspace) {
  using Scalar = Wide<typename X::Scalar>;
  require_shape(out, x.rows(), x.cols(), "out");
  const auto record = [&](auto& recorder, const auto& in, const auto& to) {
    recorder.activate(in, activation, to);
  };
  if (detail::was_recorded("activate", x, out, workspace, record)) return;
  if constexpr (Tuned<Scalar>) {
    const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& rows) {
      detail::activate_rows<Scalar>(rows, activation, nullptr, result, workspace);
    };
    detail::on_rows<Scalar, detail::InPlace::yes>(workspace, out, kernel, x);
  } else {
    detail::deliver(reference::activate(x, activation), out);
  }
}

template <Dense X>
Matrix<typename X::Scalar> activate(const X& x, Activation activation, ThreadPool* pool = nullptr) {
  Workspace workspace(pool);
  return detail::into_new_matrix(x, workspace, [&](const auto& rows, auto& out, Index /*first_row*/) {
    activate(rows, activation, out, workspace);
  });
}

/// Turns `gradient` from that of the result into that of x.
template <Tuned Scalar>
void activate_backward(View<const Scalar> x, Activation activation, View<Scalar> gradient,
                       Workspace& workspace) {
  require_shape(gradient, x.rows(), x.cols(), "the gradient");
  workspace.for_each(x.rows(), 30 + x.cols(), [&](Index row) {
    detail::dispatch(detail::ActivateBackwardJob<Scalar>{x.row_data(row), nullptr, x.cols(), activation,
                                                         gradient.row_data(row), nullptr});
  });
}

/// out = a * b. `out` is a matrix or a Target, here and below.
template <Dense A, Dense B, WritableOrTarget Out>
void multiply(const A& a, const B& b, Out&& out, Workspace& workspace) {
  require_shape(b, a.rows(), a.cols(), "b");
  require_shape(out, a.rows(), a.cols(), "out");
  const auto record = [&](auto& recorder, const auto& in, const auto& to) {
    recorder.multiply(in, detail::recorded<decltype(to.scale)>(b, "multiply"), to);
  };
  if (detail::was_recorded("multiply", a, out, workspace, record)) return;
  if constexpr (using Scalar = Wide<typename A::Scalar>; Tuned<Scalar> && !IsTarget<Out>) {
    const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& rows) {
      Scratch scratch(workspace);
      const auto factors = detail::apart_from(result, detail::rows_of<Scalar>(b, scratch), scratch);
      detail::activate_rows<Scalar>(rows, Activation::identity, &factors, result, workspace);
    };
    detail::on_rows<Scalar, detail::InPlace::yes>(workspace, out, kernel, a);
  } else {
    assign(a.array() * b.array(), out, workspace);
  }
}

/// out = x, but within [-bound, bound].
template <Dense X, WritableOrTarget Out>
void clip(const X& x, double bound, Out&& out, Workspace& workspace) {
  require_positive(bound, "the bound to clip to");
  require_shape(out, x.rows(), x.cols(), "out");
  const auto record = [&](auto& recorder, const auto& in, const auto& to) { recorder.clip(in, bound, to); };
  if (detail::was_recorded("clip", x, out, workspace, record)) return;
  const auto most = static_cast<typename X::Scalar>(bound);
  assign(x.unaryExpr([=](typename X::Scalar z) { return std::clamp(z, -most, most); }), out, workspace);
}

}  // namespace gyre
