#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "gyre/core/finite.hpp"
#include "gyre/kernels/linear.hpp"
#include "gyre/kernels/rms_norm.hpp"
#include "gyre/model/config.hpp"
#include "gyre/model/tensor_source.hpp"

namespace gyre {

/// How coarse a matrix may get when a model is quantized.
enum class Precision {
  as_asked,
  eight_bits,  // small, and costly to round: q8 in a q4 model
  stored
};

/// Turns a source's tensors into packed kernels, some rows at a time. Layers build themselves from one.
template <class Scalar>
class WeightReader {
 public:
  /// `expected_parameters` sizes the buffers that the weights share; 0 gives each its own.
  explicit WeightReader(TensorSource source, const BuildOptions& options = {}, Index expected_parameters = 0)
      : source_(std::move(source)),
        weights_(options.weights),
        workspace_(options.pool),
        arena_((std::min)(expected_parameters, Index{256} << 20)) {}

  /// From `name`.weight [outputs, inputs] and, if asked, `name`.bias.
  Linear<Scalar> linear(const std::string& name, Index outputs, Index inputs, bool bias = false,
                        Precision precision = Precision::as_asked) {
    const TensorReader tensor = open(name + ".weight", {outputs, inputs});
    const Format arriving = format_read_from(tensor);
    const Format format = detail::packed_format<Scalar>(weights_at(precision), arriving);
    detail::Packed packed(format, inputs, outputs, weights_.lossy_loops(), arena_);
    const Index panels =
        (std::max)(Index{workspace_.threads()}, kChunkNumbers / (inputs * detail::kPanelWidth));
    for (Index first = 0; first < outputs; first += panels * detail::kPanelWidth) {
      detail::Scratch scratch(workspace_);
      const Index rows = (std::min)(panels * detail::kPanelWidth, outputs - first);
      const std::byte* data = read(tensor, first, rows, inputs, arriving, scratch);
      packed.fill<Scalar>({data, arriving, detail::Layout::inputs_contiguous, inputs, rows, inputs}, first,
                          workspace_);
    }
    bytes_ += detail::packed_bytes(format, inputs, outputs);
    return Linear<Scalar>(std::move(packed), bias ? vector(name + ".bias", outputs) : std::vector<Scalar>{});
  }

  /// From `name`.weight [width].
  RmsNorm<Scalar> norm(const std::string& name, Index width, double epsilon = kNormEpsilon<Scalar>) {
    const std::vector<Scalar> gain = vector(name + ".weight", width);
    return RmsNorm<Scalar>(view_of(gain.data(), 1, width), epsilon);
  }

  /// The tensor `name` [size].
  std::vector<Scalar> vector(const std::string& name, Index size) {
    detail::Scratch scratch(workspace_);
    const auto* data =
        reinterpret_cast<const Scalar*>(read(open(name, {size}), 0, size, 1, kFormatOf<Scalar>, scratch));
    bytes_ += size * Index{sizeof(Scalar)};
    return {data, data + size};
  }

  /// The memory that all it has read now takes.
  [[nodiscard]] Index bytes() const { return bytes_; }

 private:
  static constexpr Index kChunkNumbers = Index{1} << 18;  // a chunk stays in the second-level cache

  [[nodiscard]] Weights weights_at(Precision precision) const {
    if (precision == Precision::stored) return Weights::stored;
    return precision == Precision::eight_bits && weights_ == Weights::q4 ? Weights::q8 : Weights{weights_};
  }

  /// A float model keeps halves as they are; all else becomes Scalar.
  static Format format_read_from(const TensorReader& tensor) {
    return std::is_same_v<Scalar, float> && tensor.format != Format::f64 ? tensor.format : kFormatOf<Scalar>;
  }

  [[nodiscard]] TensorReader open(const std::string& name, const std::vector<Index>& shape) const {
    for (const Index size : shape)
      require(size > 0 && size <= kMaxVocabulary, "{} has a dimension of {}", name, size);
    TensorReader tensor = source_(name, shape);
    if (tensor.origin.empty()) tensor.origin = name;
    require(!is_quantized(tensor.format), "{} must come as f64, f32, bf16 or f16", tensor.origin);
    return tensor;
  }

  /// Rows of a tensor in `format`, which is the tensor's own or Scalar's.
  static const std::byte* read(const TensorReader& tensor, Index first, Index rows, Index cols, Format format,
                               detail::Scratch& scratch) {
    const Index count = rows * cols;
    std::byte* data = scratch.array<std::byte>(count * element_bytes(tensor.format)).data();
    tensor.read(first, rows, data);
    if (format != tensor.format) {
      Scalar* converted = scratch.array<Scalar>(count).data();
      visit_format(tensor.format, [&]<class Stored>(Stored /*type*/) {
        const auto* stored = reinterpret_cast<const Stored*>(data);
        std::transform(stored, stored + count, converted,
                       [](Stored x) { return static_cast<Scalar>(static_cast<Wide<Stored>>(x)); });
      });
      data = reinterpret_cast<std::byte*>(converted);
    }
    require(all_finite(format, data, count), "{} holds a NaN or an infinite weight", tensor.origin);
    return data;
  }

  TensorSource source_;
  FormatOption<Weights> weights_;
  Workspace workspace_;
  detail::Arena arena_;
  Index bytes_ = 0;
};

}  // namespace gyre
