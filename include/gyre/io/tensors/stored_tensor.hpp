#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gyre/core/format.hpp"
#include "gyre/io/byte_source.hpp"

namespace gyre::detail {

/// Where a tensor's numbers lie in a file. Whoever makes one has checked that they all lie inside it.
struct StoredTensor {
  std::shared_ptr<ByteSource> file;
  std::string name = {};              // as the file has it
  std::string type = {};              // as the file has it
  std::optional<Format> format = {};  // empty for a type that gyre cannot read
  std::vector<Index> shape = {};
  std::vector<Index> strides = {};  // in numbers
  Index offset = 0;                 // in bytes
  bool taken = false;               // some parameter lies in it

  [[nodiscard]] std::string origin() const { return std::format("{} in {}", in_quotes(name), file->name()); }
  [[nodiscard]] Index rows() const { return shape.front(); }
  [[nodiscard]] Index cols() const { return shape.size() > 1 ? shape.back() : 1; }

  void require_shape(const std::vector<Index>& implied) const {
    require(shape == implied, "the tensor {} has shape {}, but the config implies {}", in_quotes(name), shape,
            implied);
  }

  /// Of a matrix or a vector.
  [[nodiscard]] bool contiguous() const {
    return (rows() == 1 || strides.front() == cols()) && (cols() == 1 || strides.back() == 1);
  }

  /// The view [first, first + count) of the first axis.
  [[nodiscard]] StoredTensor slice(Index first, Index count) const {
    StoredTensor view = *this;
    view.offset += first * strides.front() * element_bytes(*format);
    view.shape.front() = count;
    return view;
  }

  /// The view with its axes reversed.
  [[nodiscard]] StoredTensor transposed() const {
    StoredTensor view = *this;
    std::ranges::reverse(view.shape);
    std::ranges::reverse(view.strides);
    return view;
  }

  /// The matrix at `index` of the first of three axes.
  [[nodiscard]] StoredTensor at(Index index) const {
    StoredTensor view = slice(index, 1);
    view.shape = std::vector{shape[1], shape[2]};
    view.strides = std::vector{strides[1], strides[2]};
    return view;
  }
};

using TensorTable = std::map<std::string, StoredTensor>;

inline void require_name_within_limits(std::string_view name) {
  if (std::ssize(name) <= kMaxNameBytes && std::count(name.begin(), name.end(), '.') < kMaxNameParts) return;
  fail("the name {} is over the limit of {} bytes in {} parts", in_quotes(name), kMaxNameBytes,
       kMaxNameParts);
}

inline void add_tensor(TensorTable& table, std::string_view name, StoredTensor&& tensor) {
  require_name_within_limits(name);
  require(std::ssize(table) < kMaxTensors, "it has more tensors than the limit, {}", kMaxTensors);
  const auto [entry, is_new] = table.try_emplace(std::string(name), std::move(tensor));
  if (!is_new) {  // NOLINTNEXTLINE(bugprone-use-after-move): then try_emplace has not moved it
    fail("two tensors go by the name {}: {} and {}", in_quotes(name), entry->second.origin(),
         tensor.origin());
  }
}

inline void require_rank_within_limit(Index rank) {
  require(rank <= kMaxDimensions, "it has {} dimensions; the limit is {}", rank, kMaxDimensions);
}

}  // namespace gyre::detail
