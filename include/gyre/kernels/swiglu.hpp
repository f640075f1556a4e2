#pragma once

#include <utility>

#include "gyre/kernels/budget.hpp"
#include "gyre/kernels/detail/tensors.hpp"
#include "gyre/kernels/mlp.hpp"

// y = (SiLU(x Wg) * (x Wv)) Wo. Weights here are [in, out]: w_gate and w_value [d, h], w_out [h, d].

namespace gyre {

namespace reference {

template <class X, class Gate, class Value, class Out>
Matrix<typename X::Scalar> swiglu(const X& x, const Gate& w_gate, const Value& w_value, const Out& w_out) {
  const auto gate = reference::activate(reference::linear(x, w_gate.transpose()), Activation::silu);
  const auto value = reference::linear(x, w_value.transpose());
  return reference::linear(gate.cwiseProduct(value), w_out.transpose());
}

}  // namespace reference

namespace detail {

template <Dense Gate, Dense Value, Dense Out>
void require_swiglu_shapes(Index width, const Gate& w_gate, const Value& w_value, const Out& w_out) {
  require(width > 0 && w_gate.cols() > 0, "SwiGLU's widths must be positive, not {} and {}", width,
          w_gate.cols());
  require_shape(w_gate, width, w_gate.cols(), "w_gate");
  require_shape(w_value, width, w_gate.cols(), "w_value");
  require_shape(w_out, w_gate.cols(), width, "w_out");
}

}  // namespace detail

/// Returns x's shape and scalar type. x is a matrix, or a tensor whose last index is the feature.
/// The weights are read where they lie.
template <class X, class Gate, class Value, class Out>
auto swiglu(const X& x, const Gate& w_gate, const Value& w_value, const Out& w_out,
            ThreadPool* pool = nullptr) {
  using detail::as_matrix;
  using Scalar = Wide<std::remove_const_t<typename X::Scalar>>;
  detail::require_swiglu_shapes(as_matrix(x).cols(), as_matrix(w_gate), as_matrix(w_value), as_matrix(w_out));
  auto output = detail::like(x);
  auto&& output_rows = as_matrix(output);
  if constexpr (Tuned<Scalar>) {
    Workspace workspace(pool);
    Scratch scratch(workspace);
    const detail::Assignment<Scalar> mlp{.gate = {detail::weights_of<Scalar>(as_matrix(w_gate), scratch)},
                                         .up = {detail::weights_of<Scalar>(as_matrix(w_value), scratch)},
                                         .down = {detail::weights_of<Scalar>(as_matrix(w_out), scratch)},
                                         .activation = Activation::silu};
    detail::apply_mlp(mlp, as_matrix(x), output_rows, workspace);
  } else {
    output_rows = reference::swiglu(as_matrix(x), as_matrix(w_gate), as_matrix(w_value), as_matrix(w_out));
  }
  return output;
}

/// What `budget_swiglu` returns: its result, and the size of the layer that gave it.
template <class Output>
struct BudgetSwiGlu {
  Output output;
  Index hidden_width;
  Index parameter_count;
};

/// SwiGLU on as many of the pool's hidden units, from the first on, as come nearest to `budget` parameters.
template <class X, class Gate, class Value, class Out>
auto budget_swiglu(const X& x, const Gate& w_gate, const Value& w_value, const Out& w_out, double budget,
                   ThreadPool* pool = nullptr) {
  const auto& gate = detail::as_matrix(w_gate);
  const auto& value = detail::as_matrix(w_value);
  const auto& out = detail::as_matrix(w_out);
  detail::require_swiglu_shapes(detail::as_matrix(x).cols(), gate, value, out);
  const Index h = budget_width(budget, gate.rows(), gate.cols());
  auto output = swiglu(x, gate.leftCols(h), value.leftCols(h), out.topRows(h), pool);
  return BudgetSwiGlu<decltype(output)>{std::move(output), h, 3 * gate.rows() * h};
}

/// The real-time form of `swiglu`.
template <Dense Gate, Dense Value, Dense Out>
auto pack_swiglu(const Gate& w_gate, const Value& w_value, const Out& w_out,
                 const BuildOptions& options = {}) {
  using Scalar = Wide<typename Gate::Scalar>;
  detail::require_swiglu_shapes(w_gate.rows(), w_gate, w_value, w_out);
  return Mlp<Scalar>(Linear<Scalar>::from_in_out(w_gate, options),
                     Linear<Scalar>::from_in_out(w_value, options),
                     Linear<Scalar>::from_in_out(w_out, options), Activation::silu);
}

/// The real-time form of `budget_swiglu`.
template <Dense Gate, Dense Value, Dense Out>
auto pack_budget_swiglu(const Gate& w_gate, const Value& w_value, const Out& w_out, double budget,
                        const BuildOptions& options = {}) {
  detail::require_swiglu_shapes(w_gate.rows(), w_gate, w_value, w_out);
  const Index h = budget_width(budget, w_gate.rows(), w_gate.cols());
  return pack_swiglu(w_gate.leftCols(h), w_value.leftCols(h), w_out.topRows(h), options);
}

}  // namespace gyre
