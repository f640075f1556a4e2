#pragma once

#include <utility>
#include <vector>

#include "gyre/core/finite.hpp"
#include "gyre/kernels/operands.hpp"
#include "gyre/kernels/packed.hpp"
#include "gyre/kernels/product.hpp"

namespace gyre {

namespace reference {

template <class Scalar>
Matrix<Scalar> linear(const Matrix<Scalar>& x, const Matrix<Scalar>& weight) {
  return x * weight.transpose();
}

}  // namespace reference

/// x W + bias, with W packed once. Immutable; copies share the weights.
template <class Scalar>
class Linear {
 public:
  explicit Linear(detail::Packed weights, std::vector<Scalar> bias = {})
      : weights_(std::move(weights)), bias_(std::move(bias)) {}

  /// From weight [in, out], as in x W.
  template <Dense W>
  static Linear from_in_out(const W& weight, const BuildOptions& options = {}) {
    require(weight.size() > 0, "the weight is empty: ", weight.rows(), " inputs, ", weight.cols(),
            " outputs");
    Workspace workspace(options.pool);
    detail::Scratch scratch(workspace);
    const detail::WeightView source = detail::weights_of<Scalar>(weight, scratch);
    const Format format = detail::packed_format<Scalar>(options.weights, source.format);
    if (is_quantized(format)) require_finite(source);
    detail::Arena arena;
    detail::Packed packed(format, source.inputs, source.outputs, arena);
    packed.fill<Scalar>(source, 0, workspace);
    return Linear(std::move(packed));
  }

  /// From weight [out, in], as PyTorch stores it.
  template <Dense W>
  static Linear from_out_in(const W& weight, const BuildOptions& options = {}) {
    return from_in_out(weight.transpose(), options);
  }

  template <Dense B>
  [[nodiscard]] Linear with_bias(const B& bias) const {
    require(bias.size() == outputs(), "the bias has ", bias.size(), " numbers for ", outputs(), " outputs");
    return Linear(weights_, detail::vector_of<Scalar>(bias, "the bias"));
  }

  [[nodiscard]] Index inputs() const { return weights_.view().inputs; }
  [[nodiscard]] Index outputs() const { return weights_.view().outputs; }
  [[nodiscard]] Format format() const { return weights_.view().format; }
  [[nodiscard]] Index parameter_count() const { return inputs() * outputs() + std::ssize(bias_); }

  /// x [rows, in] to out [rows, out].
  template <Dense X, class Out>
  void apply(const X& x, Out&& out, Workspace& workspace) const {
    detail::require_shape(x, x.rows(), inputs(), "x");
    detail::require_shape(out, x.rows(), outputs(), "out");
    const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& rows) {
      apply_unchecked(rows, detail::into(result), workspace);
    };
    detail::on_rows<Scalar>(workspace, out, kernel, x);
  }

  /// For gyre's own layers: shapes are not checked, and `out` must not overlap x.
  void apply_unchecked(const View<const Scalar>& x, const detail::Destination<Scalar>& out,
                       Workspace& workspace) const {
    detail::Scratch scratch(workspace);
    detail::multiply<Scalar>({.x = detail::prepare(x, format(), scratch), .linear = affine(), .out = out},
                             workspace);
  }

  [[nodiscard]] detail::Affine<Scalar> affine() const {
    return {weights_.view(), bias_.empty() ? nullptr : bias_.data()};
  }

 private:
  /// Rounding would turn a NaN into an ordinary number.
  static void require_finite(const detail::WeightView& source) {
    const bool by_input = source.layout == detail::Layout::outputs_contiguous;
    for (Index line = 0; line < (by_input ? source.inputs : source.outputs); ++line) {
      const std::byte* numbers = source.data + line * source.stride * element_bytes(source.format);
      require(all_finite(source.format, numbers, by_input ? source.outputs : source.inputs), "a weight of ",
              by_input ? "input " : "output ", line, " is NaN or infinite and cannot be quantized");
    }
  }

  detail::Packed weights_;
  std::vector<Scalar> bias_;
};

/// x [rows, in] times the transpose of weight [out, in], which is read where it lies.
template <Dense X, Dense W>
Matrix<typename X::Scalar> linear(const X& x, const W& weight, ThreadPool* pool = nullptr) {
  using Scalar = Wide<typename X::Scalar>;
  require(x.cols() > 0, "x has 0 columns");
  detail::require_shape(weight, weight.rows(), x.cols(), "the weight");
  Workspace workspace(pool);
  Matrix<typename X::Scalar> out(x.rows(), weight.rows());
  const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& rows) {
    detail::Scratch scratch(workspace);
    detail::multiply<Scalar>({.x = {rows.data(), rows.outerStride(), rows.rows()},
                              .linear = {detail::weights_of<Scalar>(weight.transpose(), scratch)},
                              .out = detail::into(result)},
                             workspace);
  };
  detail::on_rows<Scalar>(workspace, out, kernel, x);
  return out;
}

}  // namespace gyre
