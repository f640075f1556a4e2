#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "gyre/text/template/limits.hpp"
#include "gyre/text/utf8.hpp"

namespace gyre::detail::jinja {

/// Valid UTF-8 in which each character remembers whether the template wrote it, or it is the caller's input.
/// All strings are made by `append`, so no operation can forget that.
class Text {
 public:
  static constexpr std::size_t kEnd = std::string_view::npos;

  struct Letter {
    char32_t code;
    std::string_view bytes;
    std::size_t offset;
    bool is_input;
  };

  Text() = default;
  explicit Text(std::string_view bytes, bool is_input = false) { append(bytes, is_input); }

  std::string_view view() const { return bytes_; }
  std::size_t size() const { return bytes_.size(); }
  bool empty() const { return bytes_.empty(); }

  bool is_input(std::size_t offset) const { return origins_[offset] == kInput; }
  bool has_input() const { return origins_.contains(kInput); }

  /// Where the characters from `offset` on stop having the same origin.
  std::size_t end_of_run(std::size_t offset) const {
    return (std::min)(origins_.find_first_not_of(origins_[offset], offset), size());
  }

  void append(std::string_view bytes, bool is_input = false) {
    append_bytes(bytes);
    origins_.append(bytes.size(), is_input ? kInput : kTemplate);
  }

  /// Appends bytes [begin, end) of `other`.
  void append(const Text& other, std::size_t begin = 0, std::size_t end = kEnd) {
    append_bytes(other.view().substr(begin, end - begin));
    origins_.append(other.origins_, begin, end - begin);
  }

  Text part(std::size_t begin, std::size_t end = kEnd) const {
    Text text;
    text.append(*this, begin, end);
    return text;
  }

  void for_each_letter(const auto& visit) const {
    for (std::size_t offset = 0; offset < size();) {
      count_step();
      const Character next = first_character(view().substr(offset));
      visit(Letter{next.code, view().substr(offset, next.size), offset, is_input(offset)});
      offset += next.size;
    }
  }

  /// In characters.
  std::size_t length() const {
    if (starts_.empty()) {
      for_each_letter(
          [&](const Letter& letter) { starts_.push_back(static_cast<std::uint32_t>(letter.offset)); });
      starts_.push_back(static_cast<std::uint32_t>(size()));
    }
    return starts_.size() - 1;
  }

  /// The byte at which the character with this index starts.
  std::size_t offset_of(std::size_t index) const { return index < length() ? starts_[index] : size(); }

  bool matches_at(std::size_t offset, std::string_view needle) const {
    const auto matched = to_size(std::ranges::mismatch(needle, view().substr(offset)).in1 - needle.begin());
    count_step(matched * 8);  // compared a byte at a time
    return matched == needle.size();
  }

  /// As std::string's, whose worst case is quadratic; these count their steps.
  std::size_t find(std::string_view needle, std::size_t from = 0) const {
    if (needle.empty()) return from;
    for (;; ++from) {
      const std::size_t next = view().find(needle[0], from);
      count_step((std::min)(next, size()) - from);
      if (next == kEnd || matches_at(next, needle)) return next;
      from = next;
    }
  }

  /// The last match that ends at or before `end`.
  std::size_t find_last(std::string_view needle, std::size_t end) const {
    for (std::size_t stop = end + 1; stop-- > needle.size();) {
      if (matches_at(stop - needle.size(), needle)) return stop - needle.size();
    }
    return kEnd;
  }

 private:
  static constexpr char kTemplate = 't';
  static constexpr char kInput = 'i';

  void append_bytes(std::string_view bytes) {
    require(bytes.size() <= kMaxTextBytes - size(), "a text is longer than {} MiB", kMaxTextBytes >> 20);
    count_step(bytes.size());
    bytes_ += bytes;
    starts_.clear();
  }

  CountedString bytes_;
  CountedString origins_;                        // one for each byte
  mutable CountedVector<std::uint32_t> starts_;  // of each character, then the end; made when first needed
};

}  // namespace gyre::detail::jinja
