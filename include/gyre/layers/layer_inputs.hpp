#pragma once

#include <cmath>
#include <numbers>
#include <span>
#include <string>

#include "gyre/kernels/embedding.hpp"
#include "gyre/kernels/projections.hpp"
#include "gyre/layers/mixer.hpp"
#include "gyre/layers/norm.hpp"

// Gemma's per-layer embeddings: besides the residual stream, each layer gets a narrow input of its own.

namespace gyre {

/// Makes all layers' inputs, from a table and from the token's embedding. Immutable.
template <Real Scalar>
class LayerInputs {
 public:
  /// Reads `prefix` + embedding, projection and norm.
  LayerInputs(Index vocab_size, Index d_model, Index layers, Index width, WeightReader<Scalar>& weights,
              const std::string& prefix, const NormConfig& norm)
      : width_(width),
        table_(weights.linear(prefix + "embedding", vocab_size, layers * width, /*bias=*/false,
                              Part::embedding)),
        projection_(
            weights.linear(prefix + "projection", layers * width, d_model, /*bias=*/false, Part::embedding)),
        norm_(norm, width, weights, prefix + "norm") {}

  /// From `embedded` [ids, d_model] to out [ids, layers * width].
  void apply(std::span<const Token> ids, View<const Scalar> embedded, View<Scalar> out,
             Workspace& workspace) const {
    projection_.apply(embedded, write_to(out, 1 / std::sqrt(static_cast<double>(embedded.cols()))),
                      workspace);
    norm_.apply_to_heads(out, workspace);
    embed(ids, table_, add_to(out, std::sqrt(static_cast<double>(width_))), workspace);
    assign(out, write_to(out, 1 / std::numbers::sqrt2), workspace);
  }

 private:
  Index width_;
  Linear<Scalar> table_, projection_;
  Norm<Scalar> norm_;
};

template <Real Scalar>
class LayerInputGate;

/// The settings of a LayerInputGate.
struct LayerInputGateConfig {
  template <Real Scalar>
  using Layer = LayerInputGate<Scalar>;

  Index width = 0;  // of the layer's input
  Activation activation = Activation::gelu_tanh;
  bool operator==(const LayerInputGateConfig&) const = default;
};

inline void validate(const LayerInputGateConfig& config) {
  require_in_range(config.width, 1, kMaxWidth, "the width of a layer's input");
}

/// The mixer out(activation(gate x) * the layer's input). Immutable.
template <Real Scalar>
class LayerInputGate {
 public:
  /// Reads `prefix` + gate and out.
  LayerInputGate(const LayerInputGateConfig& config, Index d_model, WeightReader<Scalar>& weights,
                 const std::string& prefix = "")
      : activation_(config.activation),
        gate_(weights.linear(prefix + "gate", config.width, d_model)),
        out_(weights.linear(prefix + "out", d_model, config.width)) {}

  void apply(View<const Scalar> x, const SideInputs<Scalar>& side, const Target<Scalar>& out,
             Workspace& workspace) const {
    require_shape(side.layer_input, x.rows(), gate_.outputs(), "the layer's input");
    Scratch scratch(workspace);
    View<Scalar> gated = scratch.matrix<Scalar>(x.rows(), gate_.outputs());
    linear(x, {{gate_, gated, activation_}}, workspace);
    multiply(gated, side.layer_input, gated, workspace);
    out_.apply(gated, out, workspace);
  }

 private:
  Activation activation_;
  Linear<Scalar> gate_, out_;
};

}  // namespace gyre
