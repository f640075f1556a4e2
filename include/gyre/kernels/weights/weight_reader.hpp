#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "gyre/kernels/layer_norm.hpp"
#include "gyre/kernels/linear.hpp"
#include "gyre/kernels/recurrent/convolution.hpp"
#include "gyre/kernels/rms_norm.hpp"
#include "gyre/kernels/weights/pack_tensor.hpp"
#include "gyre/kernels/weights/parameter.hpp"

namespace gyre {

/// How coarse a matrix may get when a model is quantized.
enum class Precision {
  as_asked,
  six_bits,    // small, and costly to round: q6 in a q4 model
  eight_bits,  // q8 in any quantized model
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
    return read_linear({name + ".weight", {outputs, inputs}, part}, name, bias, packing_at(precision));
  }

  /// The same for a matrix whose inputs come from the norm that was read last, if that is not forgotten. If
  /// it is rounded, then in the way that suits the norm's gain and bias.
  Linear<Scalar> linear_after_norm(const std::string& name, Index outputs, Index inputs, bool bias = false,
                                   Part part = Part::other, Precision precision = Precision::as_asked) {
    detail::Packing packing = packing_at(precision);
    if (after_norm_ && std::ssize(after_norm_->scales) == inputs) {
      packing.conditioning = after_norm_;
      packing.has_common_row = part == Part::head || part == Part::embedding;
    }
    return read_linear({name + ".weight", {outputs, inputs}, part}, name, bias, packing);
  }

  /// Says that the norm which was read last feeds none of the matrices to come.
  void forget_norm() { after_norm_ = {}; }

  /// Whether it quantizes matrices.
  [[nodiscard]] bool rounds() const { return options_.weights != Weights::stored; }

  /// From `name`.weight [width].
  RmsNorm<Scalar> norm(const std::string& name, Index width, double epsilon = kNormEpsilon<Scalar>) {
    const Matrix<Scalar> gain = whole({name + ".weight", {width}, Part::norms});
    remember_norm(gain, {});
    return only_lists() ? RmsNorm<Scalar>() : named(RmsNorm<Scalar>(gain, epsilon), name + ".weight");
  }

  /// With a gain of 1 + `name`.offset [width].
  RmsNorm<Scalar> offset_norm(const std::string& name, Index width, double epsilon = kNormEpsilon<Scalar>) {
    const Matrix<Scalar> gain = whole({name + ".offset", {width}, Part::norms}).array() + Scalar{1};
    remember_norm(gain, {});
    return only_lists() ? RmsNorm<Scalar>() : named(RmsNorm<Scalar>(gain, epsilon), name + ".offset");
  }

  /// From `name`.weight and, unless told otherwise, `name`.bias, both [width].
  LayerNorm<Scalar> layer_norm(const std::string& name, Index width, double epsilon = kLayerNormEpsilon,
                               bool bias = true) {
    const Matrix<Scalar> gain = whole({name + ".weight", {width}, Part::norms});
    const Matrix<Scalar> shift = whole_or_zeros(bias, {name + ".bias", {width}, Part::norms});
    remember_norm(gain, shift);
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
    const Index step = divide_up(detail::kChunkNumbers, parameter.cols());
    for (Index first = 0; first < parameter.rows(); first += step)
      detail::read_as_scalars(tensor, first, numbers.slice(first, (std::min)(step, parameter.rows() - first)),
                              workspace_);
  }

 private:
  [[nodiscard]] detail::Packing packing_at(Precision precision) const {
    if (precision == Precision::stored) return {};
    const Weights coarsest = precision == Precision::eight_bits ? Weights::q8
                             : precision == Precision::six_bits ? Weights::q6
                                                                : Weights::q4;
    return {(std::min)(options_.weights, coarsest), options_.arithmetic};
  }

  /// Without data, a channel's gain is the best guess at its deviation, and its bias at its mean.
  void remember_norm(const Matrix<Scalar>& gain, const Matrix<Scalar>& bias) {
    forget_norm();
    if (!rounds()) return;
    std::vector<double> means;
    std::vector<double> deviations;
    for (Index channel = 0; channel < gain.size(); ++channel) {
      means.push_back(bias.size() > 0 ? static_cast<double>(bias(channel)) : 0);
      deviations.push_back(std::abs(static_cast<double>(gain(channel))));
    }
    after_norm_ = detail::Shared(detail::conditioning_for(means, deviations));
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

  Linear<Scalar> read_linear(const Parameter& parameter, const std::string& name, bool bias,
                             const detail::Packing& packing) {
    Linear<Scalar> layer = weight(parameter, packing);
    if (!only_lists()) layer = named(layer, name);
    if (!bias) return layer;
    const Matrix<Scalar> numbers = whole({name + ".bias", {parameter.rows()}, parameter.part});
    return only_lists() ? layer : layer.with_bias(numbers);
  }

  Linear<Scalar> weight(const Parameter& parameter, const detail::Packing& packing) {
    if constexpr (Tuned<Scalar>) {
      declare(parameter);
      return {only_lists() ? detail::Packed() : pack(parameter, packing), parameter.cols(), parameter.rows()};
    } else {
      const Matrix<Scalar> numbers = whole(parameter);
      return only_lists() ? Linear<Scalar>({}, parameter.cols(), parameter.rows())
                          : Linear<Scalar>::from_out_in(
                                numbers, {.weights = packing.weights, .arithmetic = packing.arithmetic});
    }
  }

  detail::Packed pack(const Parameter& parameter, const detail::Packing& packing)
    requires Tuned<Scalar>
  {
    const TensorReader tensor = open(parameter);
    require(!is_quantized(tensor.format) || (tensor.pack && std::is_same_v<Scalar, float>),
            "{} is {}, which runs in float and comes only from a quantized model", tensor.origin,
            name_of(tensor.format));
    const detail::Packed packed =
        tensor.pack ? tensor.pack(packing, arena_)
                    : detail::pack_tensor<Scalar>(tensor, parameter.rows(), parameter.cols(), packing, arena_,
                                                  workspace_);
    bytes_ += packed.bytes();
    const detail::InputConditioning* inputs = packed.view().input_conditioning();
    if (inputs != nullptr && counted_.insert(inputs).second) bytes_ += inputs->bytes();
    return packed;
  }

  TensorSource source_;
  BuildOptions options_;
  Workspace workspace_;
  detail::Arena arena_;
  Inventory* listing_ = nullptr;
  Inventory read_;
  Index bytes_ = 0;
  detail::Shared<detail::InputConditioning> after_norm_;
  std::set<const detail::InputConditioning*> counted_;  // in `bytes_`
};

}  // namespace gyre
