#pragma once

#include <algorithm>
#include <span>

#include "gyre/kernels/detail/product.hpp"

// Runs MLPs on the tuned loops: one on all rows, or several, each on the rows that were routed to it.

namespace gyre::detail {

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
  Index rows = 0;
  bool quantized_up = false;
  bool quantized_down = false;
  for (const Assignment<Scalar>& mlp : mlps) {
    rows += mlp.rows;
    quantized_up |= is_quantized(mlp.up.weights.format);
    quantized_down |= is_quantized(mlp.down.weights.format);
  }
  Scratch scratch(workspace);
  Operand<Scalar> input = prepare(x, quantized_up, scratch);
  const View<Scalar> hidden = scratch.matrix<Scalar>(rows, widest);
  InputGroup* groups = groups_for(quantized_down, rows, widest, scratch);
  const std::span products = scratch.array<Product<Scalar>>(std::ssize(mlps));

  Index first = 0;
  for (std::size_t i = 0; i < mlps.size(); first += mlps[i++].rows) {
    input.rows = mlps[i].rows;
    input.picks = mlps[i].picks;
    products[i] = {input, mlps[i].up, mlps[i].gate, mlps[i].activation,
                   into<Scalar>(hidden.slice(first, input.rows))};
  }
  multiply<Scalar>(products, workspace);

  first = 0;
  for (std::size_t i = 0; i < mlps.size(); first += mlps[i++].rows) {
    const View<const Scalar> own = hidden.slice(first, mlps[i].rows).columns(0, mlps[i].down.weights.inputs);
    InputGroup* own_groups = groups != nullptr ? groups + first * divide_up(widest, kGroup) : nullptr;
    products[i] = {.x = prepare(own, own_groups, workspace), .linear = mlps[i].down, .out = mlps[i].out};
  }
  multiply<Scalar>(products, workspace);
}

/// One MLP on every row of an Eigen expression, into a matrix or a Target.
template <class Scalar, Dense X, class Out>
void apply_mlp(const Assignment<Scalar>& mlp, const X& x, Out& out, Workspace& workspace) {
  if constexpr (!IsTarget<Out>) {
    if (is_small<Scalar>(x.rows(), mlp.up.weights) && is_small<Scalar>(x.rows(), mlp.down.weights)) {
      Scratch scratch(workspace);
      SmallResult<Scalar> result;
      dispatch(SmallMlpJob<Scalar>{table_of<Scalar>(x, scratch), &mlp.gate, &mlp.up, &mlp.down,
                                   mlp.activation, result.numbers});
      return result.copy_to(out);
    }
  }
  const auto kernel = [&](const Target<Scalar>& result, const View<const Scalar>& rows) {
    Assignment<Scalar> all = mlp;
    all.rows = rows.rows();
    all.out = into(result);
    run_mlps<Scalar>(rows, {&all, 1}, mlp.up.weights.outputs, workspace);
  };
  on_target<Scalar, InPlace::yes>(workspace, out, kernel, x);
}

}  // namespace gyre::detail
