#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "gyre/core/finite.hpp"
#include "gyre/core/shared.hpp"
#include "gyre/kernels/detail/matmul.hpp"
#include "gyre/kernels/recorder.hpp"

namespace gyre {

namespace reference {

/// x is [rows, in] and weight [out, in].
template <class X, class W>
Matrix<typename X::Scalar> linear(const X& x, const W& weight) {
  return x.matrix() * weight.matrix().transpose().template cast<typename X::Scalar>();
}

/// The gradient of x, from dy [rows, out], that of the result.
template <class Dy, class W>
Matrix<typename Dy::Scalar> linear_backward(const Dy& dy, const W& weight) {
  return reference::linear(dy, weight.transpose());
}

/// The gradient of the weight.
template <class X, class Dy>
Matrix<typename X::Scalar> linear_backward_weight(const X& x, const Dy& dy) {
  return dy.matrix().transpose() * x.matrix();
}

}  // namespace reference

template <Real Scalar>
class WeightReader;

/// x W + bias, with W packed once. Immutable; copies share the weights.
template <Real Scalar>
class Linear {
 public:
  /// Panels for the tuned loops, or else a matrix [out, in].
  using Storage = std::conditional_t<Tuned<Scalar>, detail::Packed, detail::Shared<Matrix<Scalar>>>;

  Linear() = default;

  /// From weight [in, out], as in x W.
  template <Dense W>
  static Linear from_in_out(const W& weight, const BuildOptions& options = {}) {
    require(weight.size() > 0, "the weight is empty: {} inputs, {} outputs", weight.rows(), weight.cols());
    if constexpr (Tuned<Scalar>) {
      Workspace workspace(options.pool);
      Scratch scratch(workspace);
      const detail::WeightView source = detail::weights_of<Scalar>(weight, scratch);
      const Format format = detail::packed_format<Scalar>(options, source.format);
      if (is_quantized(format)) require_finite(source);
      detail::Arena arena;
      const detail::Packed packed(format, options.arithmetic, source.inputs, source.outputs, arena);
      detail::fill_panels<Scalar>(packed.view(), source, 0, workspace);
      return Linear(packed, source.inputs, source.outputs);
    } else {
      detail::require_runs_in<Scalar>(options);
      return Linear(Storage(weight.matrix().transpose().template cast<Scalar>()), weight.rows(),
                    weight.cols());
    }
  }

  /// From weight [out, in], as PyTorch stores it.
  template <Dense W>
  static Linear from_out_in(const W& weight, const BuildOptions& options = {}) {
    return from_in_out(weight.transpose(), options);
  }

  template <Dense B>
  [[nodiscard]] Linear with_bias(const B& bias) const {
    require(bias.size() == outputs(), "the bias has {} numbers for {} outputs", bias.size(), outputs());
    Linear biased = *this;
    biased.bias_ = detail::Shared(detail::row_of<Scalar>(bias, "the bias"));
    return biased;
  }

  /// False for a default one, and for one from a reader that only lists.
  [[nodiscard]] bool has_weights() const {
    if constexpr (Tuned<Scalar>)
      return weights_.view().data != nullptr;
    else
      return bool{weights_};
  }
  /// What a WeightReader read it as, without ".weight"; else empty.
  [[nodiscard]] std::string_view name() const { return name_ ? *name_ : std::string_view(); }
  [[nodiscard]] Index inputs() const { return inputs_; }
  [[nodiscard]] Index outputs() const { return outputs_; }
  [[nodiscard]] Index parameter_count() const { return inputs() * outputs() + (bias_ ? bias_->size() : 0); }
  [[nodiscard]] Format format() const {
    if constexpr (Tuned<Scalar>)
      return weights_.view().format;
    else
      return kFormatOf<Scalar>;
  }
  [[nodiscard]] Arithmetic arithmetic() const {
    if constexpr (Tuned<Scalar>)
      return weights_.view().arithmetic;
    else
      return Arithmetic::exact;
  }

  /// x [rows, in] to out [rows, out], a matrix or a Target.
  template <Dense X, WritableOrTarget Out>
  void apply(const X& x, Out&& out, Workspace& workspace) const {
    require(has_weights(), "this Linear has no weights");
    require_shape(x, x.rows(), inputs(), "x");
    require_shape(out, x.rows(), outputs(), "out");
    if constexpr (Tuned<Scalar>) {
      if (auto* recorder = workspace.recorder<Scalar>()) [[unlikely]] {
        return recorder->linear(*this, detail::recorded<Scalar>(x, "linear"),
                                detail::recorded_target<Scalar>(out, "linear"));
      }
      detail::apply_affine(affine(), x, out, workspace);
    } else {
      Matrix<Scalar> result = reference::linear(x.template cast<Scalar>(), *weights_);
      if (bias_) result.rowwise() += bias_->row(0);
      detail::deliver(result, out);
    }
  }

  /// From dy [rows, out] to dx [rows, in], which lies apart from it.
  void backward(View<const Scalar> dy, const Target<Scalar>& dx, Workspace& workspace) const
    requires Tuned<Scalar>
  {
    require(has_weights(), "this Linear has no weights");
    require(!is_quantized(format()), "a Linear with quantized weights has no backward pass");
    require_shape(dy, dx.rows(), outputs(), "dy");
    require_shape(dx, dx.rows(), inputs(), "dx");
    Scratch scratch(workspace);
    detail::matmul<Scalar>(dy, {unpacked(scratch).transposed()}, dx, workspace);
  }

  /// For gyre's own kernels.
  [[nodiscard]] const Storage& storage() const { return weights_; }
  [[nodiscard]] detail::Affine<Scalar> affine() const
    requires Tuned<Scalar>
  {
    return {weights_.view(), bias_ ? bias_->data() : nullptr};
  }

 private:
  friend class WeightReader<Scalar>;

  Linear(const Storage& weights, Index inputs, Index outputs)
      : weights_(weights), inputs_(inputs), outputs_(outputs) {}

  [[nodiscard]] detail::WeightView unpacked(Scratch& scratch) const
    requires Tuned<Scalar>
  {
    if (weights_.view().layout != detail::Layout::panels) return weights_.view();
    const View<Scalar> rows = scratch.matrix<Scalar>(outputs(), inputs());
    for (Index output = 0; output < outputs(); ++output)
      detail::dispatch(detail::UnpackJob<Scalar>{weights_.view(), output, 1, rows.row_data(output)});
    return detail::weights_of<Scalar>(rows.transpose(), scratch);
  }

  /// Rounding would turn a NaN into an ordinary number.
  static void require_finite(const detail::WeightView& source) {
    const bool by_input = source.layout == detail::Layout::outputs_contiguous;
    for (Index line = 0; line < (by_input ? source.inputs : source.outputs); ++line) {
      const std::byte* numbers = source.data + line * source.stride * element_bytes(source.format);
      require(all_finite(source.format, numbers, by_input ? source.outputs : source.inputs),
              "a weight of {} {} is NaN or infinite and cannot be quantized", by_input ? "input" : "output",
              line);
    }
  }

  Storage weights_;
  detail::Shared<Matrix<Scalar>> bias_;  // [1, outputs], or none
  detail::Shared<std::string> name_;
  Index inputs_ = 0;
  Index outputs_ = 0;
};

/// x [rows, in] times the transpose of weight [out, in], which is read where it lies.
template <Dense X, Dense W>
Matrix<typename X::Scalar> linear(const X& x, const W& weight, ThreadPool* pool = nullptr) {
  using Scalar = Wide<typename X::Scalar>;
  require(x.cols() > 0, "x has 0 columns");
  require_shape(weight, weight.rows(), x.cols(), "the weight");
  if constexpr (Tuned<Scalar>) {
    Matrix<typename X::Scalar> out(x.rows(), weight.rows());
    Workspace workspace(pool);
    Scratch scratch(workspace);
    detail::apply_affine<Scalar>({detail::weights_of<Scalar>(weight.transpose(), scratch)}, x, out,
                                 workspace);
    return out;
  } else {
    return reference::linear(x, weight);
  }
}

/// Adds to `dweight` [out, in] the gradient of the weight that took x [rows, in] to a result with gradient
/// dy.
template <Tuned Scalar>
void linear_backward_weight(View<const Scalar> x, View<const Scalar> dy, View<Scalar> dweight,
                            Workspace& workspace, Arithmetic arithmetic = Arithmetic::exact) {
  require_shape(dy, x.rows(), dy.cols(), "dy");
  require_shape(dweight, dy.cols(), x.cols(), "dweight");
  detail::require_runs_in<Scalar>({.arithmetic = arithmetic});
  Scratch scratch(workspace);
  detail::WeightView inputs = detail::weights_of<Scalar>(x, scratch);
  inputs.arithmetic = arithmetic;
  detail::matmul<Scalar>(dy.transpose(), {inputs}, add_to(dweight), workspace);
}

}  // namespace gyre
