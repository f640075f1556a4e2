#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "gyre/core/types.hpp"

namespace gyre::detail {

/// Many short texts, end to end: less than 4 GB in all. Views of them survive a move.
class TextList {
 public:
  /// Adds the two as one text.
  void add(std::string_view text, std::string_view more = {}) {
    bytes_.append_range(text);
    bytes_.append_range(more);
    starts_.push_back(static_cast<std::uint32_t>(bytes_.size()));
  }

  [[nodiscard]] Index size() const { return std::ssize(starts_) - 1; }

  [[nodiscard]] std::string_view operator[](Index index) const {
    return {bytes_.data() + starts_[to_size(index)], bytes_.data() + starts_[to_size(index + 1)]};
  }

 private:
  std::vector<char> bytes_;
  std::vector<std::uint32_t> starts_ = {0};
};

}  // namespace gyre::detail
