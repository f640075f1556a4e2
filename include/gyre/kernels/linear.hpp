#pragma once

#include <cstring>
#include <span>
#include <utility>

#include "gyre/core/finite.hpp"
#include "gyre/kernels/operands.hpp"
#include "gyre/kernels/packed.hpp"
#include "gyre/kernels/product.hpp"
#include "gyre/kernels/small.hpp"

namespace gyre {

namespace reference {

template <class Scalar>
Matrix<Scalar> linear(const Matrix<Scalar>& x, const Matrix<Scalar>& weight) {
  return x * weight.transpose();
}

}  // namespace reference

namespace detail {

/// `out` must not overlap x.
template <class Scalar>
void multiply_rows(const Affine<Scalar>& affine, const View<const Scalar>& x, const Destination<Scalar>& out,
                   Workspace& workspace) {
  Scratch scratch(workspace);
  multiply<Scalar>({.x = prepare(x, affine.weights, scratch), .linear = affine, .out = out}, workspace);
}

template <class Scalar, Dense X, class Out>
GYRE_INLINE void apply_affine(const Affine<Scalar>& affine, const X& x, Out& out, Workspace& workspace) {
  if (is_small<Scalar>(x.rows(), affine.weights)) {
    Scratch scratch(workspace);
    SmallResult<Scalar> result;
    dispatch(SmallProductJob<Scalar>{table_of<Scalar>(x, scratch), &affine, result.numbers});
    return result.copy_to(out);
  }
  const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& rows) {
    multiply_rows(affine, rows, into(result), workspace);
  };
  on_rows<Scalar>(workspace, out, kernel, x);
}

}  // namespace detail

/// x W + bias, with W packed once. Immutable; copies share the weights.
template <class Scalar>
class Linear {
 public:
  explicit Linear(detail::Packed weights, std::span<const Scalar> bias = {}) : weights_(std::move(weights)) {
    if (bias.empty()) return;
    bias_ = detail::Buffer(static_cast<Index>(bias.size_bytes()));
    std::memcpy(bias_.data(), bias.data(), bias.size_bytes());
  }

  /// From weight [in, out], as in x W.
  template <Dense W>
  static Linear from_in_out(const W& weight, const BuildOptions& options = {}) {
    require(weight.size() > 0, "the weight is empty: {} inputs, {} outputs", weight.rows(), weight.cols());
    Workspace workspace(options.pool);
    detail::Scratch scratch(workspace);
    const detail::WeightView source = detail::weights_of<Scalar>(weight, scratch);
    const Format format = detail::packed_format<Scalar>(options.weights, source.format);
    if (is_quantized(format)) require_finite(source);
    detail::Arena arena;
    detail::Packed packed(format, source.inputs, source.outputs, options.weights.lossy_loops(), arena);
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
    require(bias.size() == outputs(), "the bias has {} numbers for {} outputs", bias.size(), outputs());
    return Linear(weights_, detail::vector_of<Scalar>(bias, "the bias"));
  }

  [[nodiscard]] Index inputs() const { return weights_.view().inputs; }
  [[nodiscard]] Index outputs() const { return weights_.view().outputs; }
  [[nodiscard]] Format format() const { return weights_.view().format; }
  [[nodiscard]] Index parameter_count() const { return (inputs() + (bias_.size() > 0 ? 1 : 0)) * outputs(); }

  /// x [rows, in] to out [rows, out].
  template <Dense X, class Out>
  void apply(const X& x, Out&& out, Workspace& workspace) const {
    detail::require_shape(x, x.rows(), inputs(), "x");
    detail::require_shape(out, x.rows(), outputs(), "out");
    detail::apply_affine(affine(), x, out, workspace);
  }

  /// For gyre's own layers.
  [[nodiscard]] detail::Affine<Scalar> affine() const {
    return {weights_.view(), reinterpret_cast<const Scalar*>(bias_.data())};
  }

 private:
  /// Rounding would turn a NaN into an ordinary number.
  static void require_finite(const detail::WeightView& source) {
    const bool by_input = source.layout == detail::Layout::outputs_contiguous;
    for (Index line = 0; line < (by_input ? source.inputs : source.outputs); ++line) {
      const std::byte* numbers = source.data + line * source.stride * element_bytes(source.format);
      require(all_finite(source.format, numbers, by_input ? source.outputs : source.inputs),
              "a weight of {}{} is NaN or infinite and cannot be quantized", by_input ? "input " : "output ",
              line);
    }
  }

  detail::Packed weights_;
  detail::Buffer bias_;  // [outputs], or empty
};

/// x [rows, in] times the transpose of weight [out, in], which is read where it lies.
template <Dense X, Dense W>
Matrix<typename X::Scalar> linear(const X& x, const W& weight, ThreadPool* pool = nullptr) {
  using Scalar = Wide<typename X::Scalar>;
  require(x.cols() > 0, "x has 0 columns");
  detail::require_shape(weight, weight.rows(), x.cols(), "the weight");
  if constexpr (detail::RowsOf<X, Scalar> && detail::RowsOf<W, Scalar>) {
    // So few dot products are done before a job could be handed over.
    if (x.rows() <= detail::kFewRows && weight.size() <= 24)
      return x.matrix().lazyProduct(weight.matrix().transpose());
  }
  Matrix<typename X::Scalar> out(x.rows(), weight.rows());
  Workspace workspace(pool);
  detail::Scratch scratch(workspace);
  detail::apply_affine(detail::in_place<Scalar>(weight.transpose(), scratch), x, out, workspace);
  return out;
}

}  // namespace gyre
