#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/io/tensors/stored_tensor.hpp"

namespace gyre::detail {

/// Hands out a checkpoint's tensors, checking type and shape, and knows which ones nobody asked for.
class TensorPicker {
 public:
  /// A tensor's name: a start, one of several spellings, and an end. A missing one goes by the first
  /// spelling.
  struct Name {
    std::string_view start;
    std::initializer_list<std::string_view> spellings;
    std::string_view end = {};
  };

  explicit TensorPicker(TensorTable& tensors) : tensors_(&tensors) {}

  [[nodiscard]] bool has(const Name& name) const { return find(name) != nullptr; }

  const StoredTensor& take(const Name& name, const std::vector<Index>& shape) {
    StoredTensor* tensor = find(name);
    if (tensor == nullptr) {
      const SomeNames unused = leftovers();
      fail("the tensor {} is missing{}{}{}",
           in_quotes(std::format("{}{}{}", name.start, *name.spellings.begin(), name.end)),
           unused.count() > 0 ? "; not yet placed are " : "", unused, kRenameAdvice);
    }
    require(tensor->format.has_value(),
            "the tensor {} has type {}; gyre reads plain tensors of f64, f32, bf16 and f16",
            in_quotes(tensor->name), in_quotes(tensor->type));
    require(tensor->shape == shape, "the tensor {} has shape {}, but the config implies {}",
            in_quotes(tensor->name), tensor->shape, shape);
    tensor->taken = true;
    return *tensor;
  }

  void require_all_taken() const {
    const SomeNames unused = leftovers();
    require(unused.count() == 0, "the config has no place for {}{}", unused, kRenameAdvice);
  }

 private:
  static constexpr std::string_view kRenameAdvice =
      R"( ("tensor_names" in the config renames or drops tensors))";

  [[nodiscard]] StoredTensor* find(const Name& name) const {
    for (const std::string_view spelling : name.spellings) {
      const auto found = tensors_->find(std::format("{}{}{}", name.start, spelling, name.end));
      if (found != tensors_->end()) return &found->second;
    }
    return nullptr;
  }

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
