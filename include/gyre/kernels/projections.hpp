#pragma once

#include <algorithm>
#include <initializer_list>
#include <span>

#include "gyre/kernels/elementwise.hpp"
#include "gyre/kernels/linear.hpp"

// The fused form of `linear`: several products of one input, each with its activation, gate and residual.

namespace gyre {

/// One product of x: out = activation(linear(x)) or, with a gate, activation(gate(x)) * linear(x).
template <Real Scalar>
struct Projection {
  const Linear<Scalar>& linear;
  Target<Scalar> out;
  Activation activation = Activation::identity;
  const Linear<Scalar>* gate = nullptr;  // of the same shape
};

/// Throws an Error unless a gate fits the layer that it gates.
template <Real Scalar>
void validate_gate(const Linear<Scalar>& gate, const Linear<Scalar>& up) {
  require(gate.inputs() == up.inputs() && gate.outputs() == up.outputs(),
          "the gate maps {} to {}, but up maps {} to {}", gate.inputs(), gate.outputs(), up.inputs(),
          up.outputs());
  require(is_quantized(gate.format()) == is_quantized(up.format()), "only one of gate and up is quantized");
  require(gate.arithmetic() == up.arithmetic(), "only one of gate and up has bf16 arithmetic");
  if constexpr (Tuned<Scalar>) {
    require(gate.storage().view().input_conditioning() == up.storage().view().input_conditioning(),
            "gate and up were rounded for different inputs");
  }
}

namespace reference {

template <Real Scalar>
Matrix<Scalar> project(const Matrix<Scalar>& x, const Projection<Scalar>& projection) {
  const auto times = [&](const Linear<Scalar>& layer) {
    Matrix<Scalar> result(x.rows(), layer.outputs());
    Workspace workspace;
    layer.apply(x, result, workspace);
    return result;
  };
  if (projection.gate == nullptr) return reference::activate(times(projection.linear), projection.activation);
  return reference::activate(times(*projection.gate), projection.activation)
      .cwiseProduct(times(projection.linear));
}

}  // namespace reference

/// Runs projections of x [rows, in] as one parallel loop, and rounds x once for neighbours that round it
/// alike. Their outputs may overlap x, but not each other.
template <Dense X>
void linear(const X& x, std::initializer_list<Projection<typename X::Scalar>> projections,
            Workspace& workspace) {
  using Scalar = typename X::Scalar;
  for (const auto& [layer, out, activation, gate] : projections) {
    require(layer.has_weights() && (gate == nullptr || gate->has_weights()), "a projection has no weights");
    require_shape(x, x.rows(), layer.inputs(), "x");
    require_shape(out, x.rows(), layer.outputs(), "out");
    if (gate != nullptr) validate_gate(*gate, layer);
  }
  if (projections.size() == 0) return;
  if constexpr (Tuned<Scalar>) {
    if (auto* recorder = workspace.recorder<Scalar>()) [[unlikely]]
      return recorder->project(detail::recorded<Scalar>(x, "linear"), projections);
    Scratch scratch(workspace);
    const View<const Scalar> rows = detail::rows_of<Scalar>(x, scratch);
    const auto overlapping = std::ranges::find_if(
        projections, [&](const auto& each) { return detail::overlap(rows, each.out.view); });
    const detail::Inputs<Scalar> input = detail::inputs_from(
        overlapping == projections.end() ? rows : detail::apart_from(overlapping->out.view, rows, scratch),
        rows.rows());
    const std::span products = scratch.array<detail::Product<Scalar>>(std::ssize(projections));
    std::ranges::transform(projections, products.begin(), [&](const auto& each) {
      return detail::Product<Scalar>{input, each.linear.affine(),
                                     each.gate != nullptr ? each.gate->affine() : detail::Affine<Scalar>{},
                                     each.activation, detail::into(each.out)};
    });
    detail::multiply<Scalar>(products, workspace);
  } else {
    const Matrix<Scalar> rows = x.matrix();
    for (const auto& each : projections) detail::deliver(reference::project(rows, each), each.out);
  }
}

}  // namespace gyre
