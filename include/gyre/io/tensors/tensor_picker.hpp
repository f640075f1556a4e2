#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gyre/io/tensors/stored_tensor.hpp"

namespace gyre::detail {

/// Hands out a checkpoint's tensors, and knows which ones nobody asked for.
class TensorPicker {
 public:
  explicit TensorPicker(TensorTable& tensors) : tensors_(&tensors) {}

  [[nodiscard]] bool has(const std::string& name) const { return tensors_->contains(name); }

  /// One of a type that gyre reads.
  const StoredTensor& take(const std::string& name) {
    if (!has(name)) {
      const SomeNames unused = leftovers();
      fail("the tensor {} is missing{}{}{}", in_quotes(name),
           unused.count() > 0 ? "; not yet placed are " : "", unused, kRenameAdvice);
    }
    StoredTensor& tensor = tensors_->at(name);
    require(tensor.format.has_value(),
            "the tensor {} has type {}; gyre reads plain tensors of f64, f32, bf16 and f16",
            in_quotes(tensor.name), in_quotes(tensor.type));
    tensor.taken = true;
    return tensor;
  }

  const StoredTensor& take(const std::string& name, const std::vector<Index>& shape) {
    const StoredTensor& tensor = take(name);
    tensor.require_shape(shape);
    return tensor;
  }

  /// Lets a tensor that it has be left over.
  void ignore(const std::string& name) { tensors_->at(name).taken = true; }

  void require_all_taken() const {
    const SomeNames unused = leftovers();
    require(unused.count() == 0, "the config has no place for {}{}", unused, kRenameAdvice);
  }

 private:
  static constexpr std::string_view kRenameAdvice =
      R"( ("tensor_names" in the config renames or drops tensors))";

  [[nodiscard]] SomeNames leftovers() const {
    SomeNames names;
    for (const auto& [name, tensor] : *tensors_) {
      if (!tensor.taken) names.add(name);
    }
    return names;
  }

  TensorTable* tensors_;
};

}  // namespace gyre::detail
