#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "gyre/io/stored_tensor.hpp"

namespace gyre::detail {

/// Hands out a checkpoint's tensors, checking type and shape, and knows which ones nobody asked for.
class TensorPicker {
 public:
  /// Spellings of one tensor's name.
  using Names = std::vector<std::string>;

  explicit TensorPicker(const TensorTable& tensors) : tensors_(&tensors) {}

  [[nodiscard]] bool has(const Names& names) const { return first_of(names) != tensors_->end(); }

  const StoredTensor& take(const Names& names, const std::vector<Index>& shape) {
    const auto found = first_of(names);
    if (found == tensors_->end()) {
      const Names unused = leftovers();
      fail("the tensor ", in_quotes(names.front()), " is missing",
           unused.empty() ? "" : "; not yet placed are ", some_of(unused), kRenameAdvice);
    }
    const StoredTensor& tensor = found->second;
    if (!tensor.format) {
      fail("the tensor ", in_quotes(tensor.name), " has type ", in_quotes(tensor.type),
           "; gyre reads plain tensors of f64, f32, bf16 and f16");
    }
    if (tensor.shape != shape) {
      fail("the tensor ", in_quotes(tensor.name), " has shape ", shape_text(tensor.shape),
           ", but the config implies ", shape_text(shape));
    }
    taken_.insert(&tensor);
    return tensor;
  }

  void require_all_taken() const {
    const Names unused = leftovers();
    require(unused.empty(), "the config has no place for ", some_of(unused), kRenameAdvice);
  }

 private:
  static constexpr std::string_view kRenameAdvice =
      R"( ("tensor_names" in the config renames or drops tensors))";

  [[nodiscard]] TensorTable::const_iterator first_of(const Names& names) const {
    for (const std::string& name : names) {
      if (const auto found = tensors_->find(name); found != tensors_->end()) return found;
    }
    return tensors_->end();
  }

  [[nodiscard]] Names leftovers() const {
    Names names;
    for (const auto& [name, tensor] : *tensors_) {
      if (!taken_.contains(&tensor)) names.push_back(name);
    }
    return names;
  }

  const TensorTable* tensors_;
  std::set<const StoredTensor*> taken_;
};

}  // namespace gyre::detail
