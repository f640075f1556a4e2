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
  for (const Assignment<Scalar>& mlp : mlps) rows += mlp.rows;
  Scratch scratch(workspace);
  const View<Scalar> hidden = scratch.matrix<Scalar>(rows, widest);
  const std::span ups = scratch.array<Product<Scalar>>(std::ssize(mlps));
  const std::span downs = scratch.array<Product<Scalar>>(std::ssize(mlps));
  Index first = 0;
  for (std::size_t i = 0; i < mlps.size(); first += mlps[i++].rows) {
    const auto& [gate, up, down, activation, count, picks, out] = mlps[i];
    const View<Scalar> own = hidden.slice(first, count);
    ups[i] = {inputs_from(x, count, picks), up, gate, activation, into<Scalar>(own)};
    downs[i] = {.x = inputs_from<Scalar>(own, count), .linear = down, .out = out};
  }
  multiply(ups, workspace);
  multiply(downs, workspace);
}

/// One MLP on every row of an Eigen expression, into a matrix or a Target.
template <class Scalar, Dense X, class Out>
void apply_mlp(const Assignment<Scalar>& mlp, const X& x, Out& out, Workspace& workspace) {
  if constexpr (!IsTarget<Out>) {
    const auto fits = [&](const Affine<Scalar>& each) { return is_small<Scalar>(x.rows(), each.weights); };
    if (fits(mlp.up) && fits(mlp.down) && (mlp.gate.weights.data == nullptr || fits(mlp.gate))) {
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
