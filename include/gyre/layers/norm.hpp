#pragma once

#include <optional>
#include <string>
#include <variant>

#include "gyre/kernels/layer_norm.hpp"
#include "gyre/kernels/rms_norm.hpp"
#include "gyre/kernels/weights/weight_reader.hpp"
#include "gyre/layers/norm_config.hpp"

namespace gyre {

/// A norm of whichever kind a model has. Immutable.
template <Real Scalar>
class Norm {
 public:
  /// Reads the tensors of `config.kind` under `name`.
  Norm(const NormConfig& config, Index width, WeightReader<Scalar>& weights, const std::string& name)
      : width_(width) {
    const double rms_epsilon = config.epsilon.value_or(kNormEpsilon<Scalar>);
    switch (config.kind) {
      case NormKind::rms:
        kernel_ = weights.norm(name, width, rms_epsilon);
        break;
      case NormKind::rms_offset:
        kernel_ = weights.offset_norm(name, width, rms_epsilon);
        break;
      case NormKind::layer:
      case NormKind::layer_no_bias:
        kernel_ = weights.layer_norm(name, width, config.epsilon.value_or(kLayerNormEpsilon),
                                     config.kind == NormKind::layer);
    }
  }

  /// x and out are [rows, width].
  void apply(View<const Scalar> x, View<Scalar> out, Workspace& workspace) const {
    std::visit([&](const auto& kernel) { kernel.apply(x, out, workspace); }, kernel_);
  }

  /// Normalises each head of x [rows, heads * width] on its own, in place.
  void apply_to_heads(View<Scalar> x, Workspace& workspace) const {
    if (const auto* rms = std::get_if<RmsNorm<Scalar>>(&kernel_)) return rms->apply_to_heads(x, x, workspace);
    require(x.cols() % width_ == 0, "x has {} columns, not whole heads of {}", x.cols(), width_);
    for (Index first = 0; first < x.cols(); first += width_)
      apply(x.columns(first, width_), x.columns(first, width_), workspace);
  }

 private:
  Index width_;
  std::variant<RmsNorm<Scalar>, LayerNorm<Scalar>> kernel_;
};

template <Real Scalar>
std::optional<Norm<Scalar>> read_norm_if(bool wanted, const NormConfig& config, Index width,
                                         WeightReader<Scalar>& weights, const std::string& name) {
  if (!wanted) return std::nullopt;
  return Norm<Scalar>(config, width, weights, name);
}

}  // namespace gyre
