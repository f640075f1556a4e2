#pragma once

#include <map>
#include <string>
#include <vector>

#include "gyre/io/quantized/manifest.hpp"
#include "gyre/io/quantized/planes.hpp"
#include "gyre/io/tensors/stored_tensor.hpp"
#include "gyre/model/parameters.hpp"

namespace gyre::detail {

/// The tensors of a quantized model, which have the names, types and shapes that a config implies.
class QuantizedFile {
 public:
  QuantizedFile(const Config& config, Manifest manifest, TensorTable tensors)
      : manifest_(std::move(manifest)), tensors_(std::move(tensors)) {
    for_each_parameter(config, [this](const Parameter& parameter) { place(parameter); });
    for (const auto& [name, tensor] : tensors_)
      require(tensor.taken, "the config has no place for {}", in_quotes(name));
    require(manifest_.checksums.size() == tensors_.size(), "it is damaged: it has {} of its {} tensors{}",
            tensors_.size(), manifest_.checksums.size(), kFetchAgain);
  }

  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  [[nodiscard]] Index bytes() const { return bytes_; }

  /// Null if it has none of that name.
  [[nodiscard]] const StoredTensor* find(const std::string& name) const {
    const auto found = tensors_.find(name);
    return found != tensors_.end() ? &found->second : nullptr;
  }

  [[nodiscard]] const StoredTensor& at(const std::string& name) const { return tensors_.at(name); }

  [[nodiscard]] const std::vector<Index>& shape_of(const std::string& parameter) const {
    const auto found = shapes_.find(parameter);
    require(found != shapes_.end(), "the checkpoint has no parameter {}", in_quotes(parameter));
    return found->second;
  }

  [[nodiscard]] Format format_of(const std::string& parameter) const {
    std::ignore = shape_of(parameter);
    const auto matrix = manifest_.matrices.find(parameter);
    if (matrix != manifest_.matrices.end()) return quantized_format(matrix->second.weights);
    return at(parameter).format.value_or(Format::f32);
  }

  static Index bytes_of(const StoredTensor& tensor) {
    return std::ranges::fold_left(tensor.shape, tensor.format.transform(element_bytes).value_or(1),
                                  std::multiplies());
  }

 private:
  void place(const Parameter& parameter) {
    const std::string& name = parameter.name;
    shapes_[name] = parameter.shape;
    const auto matrix = manifest_.matrices.find(name);
    if (matrix == manifest_.matrices.end()) return take(name, "", parameter.shape);
    const auto& [weights, owner] = matrix->second;
    for (const Plane& plane : planes_of(quantized_format(weights), parameter.cols()))
      take(name + plane.suffix, plane.type, {parameter.rows(), plane.columns()});
    if (owner.empty()) return;
    for (const char* suffix : {kInputScales, kInputMeans}) take(owner + suffix, "BF16", {parameter.cols()});
    if (find(name + kOffsets) != nullptr) take(name + kOffsets, "F32", {parameter.rows()});
    if (find(owner + kCommonRow) == nullptr) return;
    take(owner + kCommonRow, "F32", {parameter.cols()});
    take(name + kShares, "BF16", {parameter.rows()});
  }

  /// With no `type`, any floating-point one will do.
  void take(const std::string& name, std::string_view type, const std::vector<Index>& shape) {
    require(tensors_.contains(name) && manifest_.checksums.contains(name),
            "the tensor {} is missing: the file is damaged, or the config is another model's",
            in_quotes(name));
    StoredTensor& tensor = tensors_.at(name);
    require(type.empty() ? tensor.format.has_value() : tensor.type == type,
            "it is damaged: the tensor {} has type {}{}", in_quotes(name), in_quotes(tensor.type),
            kFetchAgain);
    tensor.require_shape(shape);
    if (!std::exchange(tensor.taken, true)) bytes_ += bytes_of(tensor);
  }

  Manifest manifest_;
  TensorTable tensors_;
  std::map<std::string, std::vector<Index>> shapes_;  // of the parameters
  Index bytes_ = 0;
};

}  // namespace gyre::detail
