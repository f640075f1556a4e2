#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gyre/io/quantized/manifest.hpp"
#include "gyre/io/quantized/planes.hpp"
#include "gyre/io/safetensors/writer.hpp"
#include "gyre/kernels/detail/packed.hpp"

namespace gyre::detail {

/// A parameter that is not quantized, row-major, in the format that it came in.
struct PlainTensor {
  Format format;
  std::vector<Index> shape;
  std::vector<std::byte> numbers;
};

/// By their parameters' names.
using PackedMatrices = std::map<std::string, Packed>;
using PlainTensors = std::map<std::string, PlainTensor>;

/// Writes a quantized model's file. Its arguments must outlive it.
class QuantizedWriter {
 public:
  QuantizedWriter(const Json& config, const Json& generation_config, const PackedMatrices& matrices,
                  const PlainTensors& others)
      : manifest_{Weights::q8, config, generation_config} {
    for (const auto& [name, packed] : matrices) add_matrix(name, packed.view());
    for (const auto& [name, tensor] : others) add_array(name, tensor.format, tensor.shape, tensor.numbers);
    std::ranges::stable_sort(tensors_, std::greater(), &Tensor::number_bytes);  // so that each is aligned
    for (const Tensor& tensor : tensors_) {
      Checksum checksum;
      tensor.emit([&](Bytes bytes) { checksum.add(bytes); });
      manifest_.checksums[tensor.name] = checksum.text();
    }
  }

  void write(std::ostream& out) const {
    SafetensorsWriter file;
    for (const auto& [key, value] : notes_of(manifest_)) file.note(key, value);
    for (const Tensor& tensor : tensors_) {
      file.add_raw(tensor.name, tensor.type, tensor.number_bytes, tensor.shape,
                   [&tensor](std::ostream& stream) {
                     tensor.emit([&](Bytes bytes) {
                       stream.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
                     });
                   });
    }
    file.write(out);
  }

 private:
  using Bytes = std::span<const std::byte>;
  using Sink = std::function<void(Bytes)>;

  struct Tensor {
    std::string name;
    std::string_view type;
    Index number_bytes;
    std::vector<Index> shape;
    std::function<void(const Sink&)> emit;  // its bytes, some at a time
  };

  void add_array(const std::string& name, Format format, const std::vector<Index>& shape, Bytes bytes) {
    const std::string_view type =
        std::array{"F64", "F32", "BF16", "F16"}.at(static_cast<std::size_t>(format));
    tensors_.push_back(
        {name, type, element_bytes(format), shape, [bytes](const Sink& sink) { sink(bytes); }});
  }

  /// Unless it is empty.
  template <class Number>
  void add_vector(const std::string& name, const std::vector<Number>& numbers) {
    if (!numbers.empty())
      add_array(name, kFormatOf<Number>, {std::ssize(numbers)}, std::as_bytes(std::span(numbers)));
  }

  void add_matrix(const std::string& name, const WeightView& panels) {
    for (const Plane& plane : planes_of(panels.format, panels.inputs)) {
      const auto emit = [plane, &panels](const Sink& sink) {
        for (Index first = 0; first < panels.outputs; first += rows_at_once(plane)) {
          const Index count = (std::min)(rows_at_once(plane), panels.outputs - first);
          std::vector<std::byte> rows(to_size(count * plane.row_bytes()));
          copy_plane(plane, panels, first, count, rows.data(), Direction::into_rows);
          sink(rows);
        }
      };
      tensors_.push_back({name + plane.suffix,
                          plane.type,
                          plane.row_bytes() / plane.columns(),
                          {panels.outputs, plane.columns()},
                          emit});
    }
    manifest_.weights = (std::max)(manifest_.weights, quantized_weights(panels.format));
    manifest_.matrices[name] = {
        quantized_weights(panels.format),
        panels.conditioning != nullptr ? add_conditioning(name, *panels.conditioning) : ""};
  }

  /// Returns the name that its inputs' part goes under.
  std::string add_conditioning(const std::string& name, const Conditioning& conditioning) {
    add_vector(name + kOffsets, conditioning.offsets);
    add_vector(name + kShares, conditioning.shares);
    const auto [owner, is_new] = owners_.try_emplace(&*conditioning.inputs, name);
    if (is_new) {
      add_vector(name + kInputScales, conditioning.inputs->scales);
      add_vector(name + kInputMeans, conditioning.inputs->means);
      add_vector(name + kCommonRow, conditioning.inputs->common_row);
    }
    return owner->second;
  }

  Manifest manifest_;
  std::vector<Tensor> tensors_;
  std::map<const InputConditioning*, std::string> owners_;
};

}  // namespace gyre::detail
