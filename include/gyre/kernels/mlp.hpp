#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "gyre/core/activation.hpp"
#include "gyre/kernels/linear.hpp"

namespace gyre {
namespace detail {

/// An MLP and the rows of x that it is to work on.
template <class Scalar>
struct Assignment {
  Affine<Scalar> gate = {};
  Affine<Scalar> up = {};
  Affine<Scalar> down = {};
  Activation activation = Activation::identity;
  Index rows = 0;
  const Index* picks = nullptr;  // null: the first `rows`
  Destination<Scalar> out = {};
};

/// Runs several MLPs side by side: every gate and up, then every down. No hidden width exceeds `widest`.
template <class Scalar>
void run_mlps(const View<const Scalar>& x, std::span<const Assignment<Scalar>> mlps, Index widest,
              Workspace& workspace) {
  if (mlps.empty()) return;
  Scratch scratch(workspace);
  Index rows = 0;
  for (const auto& mlp : mlps) rows += mlp.rows;
  Operand<Scalar> input = prepare(x, mlps.front().up.weights, scratch);
  const View<Scalar> hidden = scratch.matrix<Scalar>(rows, widest);
  InputGroup* groups = groups_for(mlps.front().down.weights, rows, widest, scratch);
  const std::span products = scratch.array<Product<Scalar>>(std::ssize(mlps));

  Index first = 0;
  for (std::size_t i = 0; i < mlps.size(); first += mlps[i++].rows) {
    input.rows = mlps[i].rows;
    input.picks = mlps[i].picks;
    products[i] = {input, mlps[i].up, mlps[i].gate, mlps[i].activation,
                   into(hidden.slice(first, input.rows))};
  }
  multiply<Scalar>(products, workspace);

  first = 0;
  for (std::size_t i = 0; i < mlps.size(); first += mlps[i++].rows) {
    const View<const Scalar> own = hidden.slice(first, mlps[i].rows).columns(0, mlps[i].down.weights.inputs);
    InputGroup* own_groups = groups != nullptr ? groups + first * divide_up(widest, kGroup) : nullptr;
    products[i] = {.x = prepare(own, mlps[i].down.weights, own_groups, workspace),
                   .linear = mlps[i].down,
                   .out = mlps[i].out};
  }
  multiply<Scalar>(products, workspace);
}

/// One MLP on every row of an Eigen expression.
template <class Scalar, Dense X, class Out>
void apply_mlp(const Assignment<Scalar>& mlp, const X& x, Out& out, Workspace& workspace) {
  require_shape(x, x.rows(), mlp.up.weights.inputs, "x");
  require_shape(out, x.rows(), mlp.down.weights.outputs, "out");
  if (is_small<Scalar>(x.rows(), mlp.up.weights) && is_small<Scalar>(x.rows(), mlp.down.weights)) {
    Scratch scratch(workspace);
    SmallResult<Scalar> result;
    dispatch(SmallMlpJob<Scalar>{table_of<Scalar>(x, scratch), &mlp.gate, &mlp.up, &mlp.down, mlp.activation,
                                 result.numbers});
    return result.copy_to(out);
  }
  const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& rows) {
    Assignment<Scalar> all = mlp;
    all.rows = rows.rows();
    all.out = into(result);
    run_mlps<Scalar>(rows, {&all, 1}, mlp.up.weights.outputs, workspace);
  };
  on_rows<Scalar, InPlace::yes>(workspace, out, kernel, x);
}

}  // namespace detail

/// down(activation(up x)) or, with a gate, down(activation(gate x) * up x). Immutable; copies share weights.
template <class Scalar>
class Mlp {
 public:
  Mlp(std::optional<Linear<Scalar>> gate, Linear<Scalar> up, Linear<Scalar> down, Activation activation)
      : gate_(std::move(gate)), up_(std::move(up)), down_(std::move(down)), activation_(activation) {
    require(down_.inputs() == up_.outputs(), "down takes {} inputs, but up gives {}", down_.inputs(),
            up_.outputs());
    if (!gate_) return;
    require(gate_->inputs() == up_.inputs() && gate_->outputs() == up_.outputs(),
            "the gate maps {} to {}, but up maps {} to {}", gate_->inputs(), gate_->outputs(), up_.inputs(),
            up_.outputs());
    require(is_quantized(gate_->format()) == is_quantized(up_.format()),
            "only one of gate and up is quantized");
  }

  [[nodiscard]] Index hidden_width() const { return up_.outputs(); }
  [[nodiscard]] Index parameter_count() const {
    return (gate_ ? gate_->parameter_count() : 0) + up_.parameter_count() + down_.parameter_count();
  }

  /// x [rows, up's inputs] to out [rows, down's outputs].
  template <Dense X, class Out>
  void apply(const X& x, Out&& out, Workspace& workspace) const {
    detail::apply_mlp(assign(0, nullptr, {}), x, out, workspace);
  }

  /// For gyre's own layers: this MLP as `run_mlps` takes it.
  [[nodiscard]] detail::Assignment<Scalar> assign(Index rows, const Index* picks,
                                                  detail::Destination<Scalar> out) const {
    return {gate_ ? gate_->affine() : detail::Affine<Scalar>{},
            up_.affine(),
            down_.affine(),
            activation_,
            rows,
            picks,
            out};
  }

 private:
  std::optional<Linear<Scalar>> gate_;
  Linear<Scalar> up_;
  Linear<Scalar> down_;
  Activation activation_;
};

}  // namespace gyre
