#pragma once

#include <type_traits>
#include <utility>

#include "gyre/core/finite.hpp"
#include "gyre/core/shared.hpp"
#include "gyre/kernels/detail/packed.hpp"
#include "gyre/kernels/detail/product.hpp"

namespace gyre {

namespace reference {

/// x is [rows, in] and weight [out, in].
template <class X, class W>
Matrix<typename X::Scalar> linear(const X& x, const W& weight) {
  return x.matrix() * weight.matrix().transpose().template cast<typename X::Scalar>();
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
      detail::Packed packed(format, options.arithmetic, source.inputs, source.outputs, arena);
      packed.fill<Scalar>(source, 0, workspace);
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
      detail::apply_affine(affine(), x, out, workspace);
    } else {
      Matrix<Scalar> result = reference::linear(x.template cast<Scalar>(), *weights_);
      if (bias_) result.rowwise() += bias_->row(0);
      detail::deliver(result, out);
    }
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

}  // namespace gyre
