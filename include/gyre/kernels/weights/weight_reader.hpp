#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "gyre/core/finite.hpp"
#include "gyre/kernels/layer_norm.hpp"
#include "gyre/kernels/linear.hpp"
#include "gyre/kernels/recurrent/convolution.hpp"
#include "gyre/kernels/rms_norm.hpp"
#include "gyre/kernels/weights/parameter.hpp"
#include "gyre/kernels/weights/tensor_source.hpp"

namespace gyre {

/// How coarse a matrix may get when a model is quantized.
enum class Precision {
  as_asked,
  eight_bits,  // small, and costly to round: q8 in a q4 model
  stored       // and in exact arithmetic
};

/// Turns a source's tensors into kernels, some rows at a time. What a layer's constructor asks of one is the
/// only declaration of that layer's parameters: to list or count them, the constructor runs on a reader that
/// reads nothing.
template <Real Scalar>
class WeightReader {
 public:
  /// `expected_parameters` sizes the buffers that the weights share; 0 gives each its own.
  explicit WeightReader(TensorSource source, const BuildOptions& options = {}, Index expected_parameters = 0)
      : source_(std::move(source)),
        options_(options),
        workspace_(options.pool),
        arena_((std::min)(expected_parameters, Index{256} << 20)) {
    require(source_ != nullptr, "the source of weights is empty");
  }

  /// Only adds to `inventory`, which must outlive it, and returns kernels without weights and empty matrices.
  explicit WeightReader(Inventory& inventory) : listing_(&inventory) {}

  [[nodiscard]] bool only_lists() const { return listing_ != nullptr; }

  /// All that has been asked for.
  [[nodiscard]] Inventory& inventory() { return only_lists() ? *listing_ : read_; }

  /// The memory that all it has read now takes.
  [[nodiscard]] Index bytes() const { return bytes_; }

  /// From `name`.weight [outputs, inputs] and, if asked, `name`.bias.
  Linear<Scalar> linear(const std::string& name, Index outputs, Index inputs, bool bias = false,
                        Part part = Part::other, Precision precision = Precision::as_asked) {
    Linear<Scalar> layer = weight({name + ".weight", {outputs, inputs}, part}, options_at(precision));
    if (!only_lists()) layer = named(layer, name);
    if (!bias) return layer;
    const Matrix<Scalar> numbers = whole({name + ".bias", {outputs}, part});
    return only_lists() ? layer : layer.with_bias(numbers);
  }

  /// From `name`.weight [width].
  RmsNorm<Scalar> norm(const std::string& name, Index width, double epsilon = kNormEpsilon<Scalar>) {
    const Matrix<Scalar> gain = whole({name + ".weight", {width}, Part::norms});
    return only_lists() ? RmsNorm<Scalar>() : named(RmsNorm<Scalar>(gain, epsilon), name + ".weight");
  }

  /// With a gain of 1 + `name`.offset [width].
  RmsNorm<Scalar> offset_norm(const std::string& name, Index width, double epsilon = kNormEpsilon<Scalar>) {
    const Matrix<Scalar> gain = whole({name + ".offset", {width}, Part::norms}).array() + Scalar{1};
    return only_lists() ? RmsNorm<Scalar>() : named(RmsNorm<Scalar>(gain, epsilon), name + ".offset");
  }

  /// From `name`.weight and, unless told otherwise, `name`.bias, both [width].
  LayerNorm<Scalar> layer_norm(const std::string& name, Index width, double epsilon = kLayerNormEpsilon,
                               bool bias = true) {
    const Matrix<Scalar> gain = whole({name + ".weight", {width}, Part::norms});
    const Matrix<Scalar> shift = whole_or_zeros(bias, {name + ".bias", {width}, Part::norms});
    return only_lists() ? LayerNorm<Scalar>() : named(LayerNorm<Scalar>(gain, shift, epsilon), name);
  }

  /// From `name`.weight [channels, 1, taps], as PyTorch's Conv1d has it, and, if asked, `name`.bias.
  CausalConvolution<Scalar> convolution(const std::string& name, Index channels, Index taps,
                                        bool bias = false, Part part = Part::other) {
    const Matrix<Scalar> kernel = whole({name + ".weight", {channels, 1, taps}, part, /*in_kernel=*/false});
    const Matrix<Scalar> shift =
        whole_or_zeros(bias, {name + ".bias", {channels}, part, /*in_kernel=*/false});
    return only_lists() ? CausalConvolution<Scalar>() : CausalConvolution<Scalar>(kernel, shift);
  }

  /// The tensor `name` [size], as one row.
  Matrix<Scalar> vector(const std::string& name, Index size, Part part = Part::other) {
    return whole({name, {size}, part, /*in_kernel=*/false}).transpose();
  }

  /// The tensor `name` [1], which is not counted as a parameter. 0 if the reader only lists.
  Scalar buffer(const std::string& name) {
    return whole({name, {1}, Part::other, /*in_kernel=*/false, /*is_buffer=*/true}).sum();
  }

  /// The tensor `name` [rows, cols], never quantized.
  Matrix<Scalar> matrix(const std::string& name, Index rows, Index cols, Part part = Part::other) {
    return whole({name, {rows, cols}, part, /*in_kernel=*/false});
  }

  /// For gyre's own use: a parameter into memory that lies in one piece.
  void read_into(const Parameter& parameter, const View<Scalar>& numbers) {
    const TensorReader tensor = open(parameter);
    const Index step = divide_up(kChunkNumbers, parameter.cols());
    for (Index first = 0; first < parameter.rows(); first += step)
      read_as_scalars(tensor, first, numbers.slice(first, (std::min)(step, parameter.rows() - first)));
  }

 private:
  static constexpr Index kChunkNumbers = Index{1} << 18;  // a chunk stays in the second-level cache

  [[nodiscard]] BuildOptions options_at(Precision precision) const {
    if (precision == Precision::stored) return {};
    const bool finer = precision == Precision::eight_bits && options_.weights == Weights::q4;
    return {.weights = finer ? Weights::q8 : options_.weights, .arithmetic = options_.arithmetic};
  }

  /// Training finds a kernel's gradients by its name.
  template <class Kernel>
  static Kernel named(Kernel kernel, const std::string& name) {
    kernel.name_ = detail::Shared(name);
    return kernel;
  }

  void declare(const Parameter& parameter) {
    for (const Index size : parameter.shape)
      require(size > 0 && size <= kMaxVocabulary, "{} has a dimension of {}", parameter.name, size);
    inventory().add(parameter);
  }

  [[nodiscard]] TensorReader open(const Parameter& parameter) const {
    TensorReader tensor = source_(parameter.name, parameter.shape);
    if (tensor.origin.empty()) tensor.origin = parameter.name;
    require(!is_quantized(tensor.format), "{} must come as f64, f32, bf16 or f16", tensor.origin);
    return tensor;
  }

  Matrix<Scalar> whole(const Parameter& parameter) {
    declare(parameter);
    if (only_lists()) return {};
    Matrix<Scalar> numbers(parameter.rows(), parameter.cols());
    read_into(parameter, numbers);
    bytes_ += numbers.size() * Index{sizeof(Scalar)};
    return numbers;
  }

  Matrix<Scalar> whole_or_zeros(bool exists, const Parameter& parameter) {
    return exists ? whole(parameter) : Matrix<Scalar>::Zero(only_lists() ? 0 : parameter.rows(), 1);
  }

  Linear<Scalar> weight(const Parameter& parameter, const BuildOptions& wanted) {
    if constexpr (Tuned<Scalar>) {
      declare(parameter);
      return {
          only_lists() ? detail::Packed() : pack(open(parameter), parameter.rows(), parameter.cols(), wanted),
          parameter.cols(), parameter.rows()};
    } else {
      const Matrix<Scalar> numbers = whole(parameter);
      return only_lists() ? Linear<Scalar>({}, parameter.cols(), parameter.rows())
                          : Linear<Scalar>::from_out_in(numbers, wanted);
    }
  }

  detail::Packed pack(const TensorReader& tensor, Index outputs, Index inputs, const BuildOptions& wanted)
    requires Tuned<Scalar>
  {
    // A float model keeps halves as they are; all else becomes Scalar.
    const Format arriving =
        std::is_same_v<Scalar, float> && tensor.format != Format::f64 ? tensor.format : kFormatOf<Scalar>;
    const Format format = detail::packed_format<Scalar>(wanted, arriving);
    if (tensor.lent != nullptr && arriving == tensor.format && !is_quantized(format)) {
      return detail::Packed({static_cast<const std::byte*>(tensor.lent), arriving,
                             detail::Layout::inputs_contiguous, inputs, outputs, inputs, wanted.arithmetic});
    }
    const detail::Packed packed(format, wanted.arithmetic, inputs, outputs, arena_);
    const Index panels =
        (std::max)(Index{workspace_.threads()}, kChunkNumbers / (inputs * detail::kPanelWidth));
    for (Index first = 0; first < outputs; first += panels * detail::kPanelWidth) {
      Scratch scratch(workspace_);
      const Index rows = (std::min)(panels * detail::kPanelWidth, outputs - first);
      std::byte* data = scratch.array<std::byte>(rows * inputs * element_bytes(arriving)).data();
      if (arriving == tensor.format) {
        read_as_stored(tensor, first, rows, inputs, data);
      } else {
        read_as_scalars(tensor, first, view_of(reinterpret_cast<Scalar*>(data), rows, inputs));
      }
      detail::fill_panels<Scalar>(packed.view(),
                                  {data, arriving, detail::Layout::inputs_contiguous, inputs, rows, inputs},
                                  first, workspace_);
    }
    bytes_ += detail::packed_bytes(format, inputs, outputs);
    return packed;
  }

  static void read_as_stored(const TensorReader& tensor, Index first, Index rows, Index cols, void* into) {
    tensor.read(first, rows, into);
    require(all_finite(tensor.format, into, rows * cols), "{} holds a NaN or an infinite weight",
            tensor.origin);
  }

  /// `out` lies in one piece.
  void read_as_scalars(const TensorReader& tensor, Index first, View<Scalar> out) {
    Scratch scratch(workspace_);
    visit_format(tensor.format, [&]<class Stored>(Stored /*type*/) {
      const std::span stored = scratch.array<Stored>(out.size());
      read_as_stored(tensor, first, out.rows(), out.cols(), stored.data());
      std::ranges::transform(stored, out.data(),
                             [](Stored x) { return static_cast<Scalar>(static_cast<Wide<Stored>>(x)); });
    });
    if constexpr (sizeof(Scalar) < sizeof(double)) {
      require(all_finite(kFormatOf<Scalar>, out.data(), out.size()),
              "{} holds a weight that is infinite in the model's scalar", tensor.origin);
    }
  }

  TensorSource source_;
  BuildOptions options_;
  Workspace workspace_;
  detail::Arena arena_;
  Inventory* listing_ = nullptr;
  Inventory read_;
  Index bytes_ = 0;
};

}  // namespace gyre
