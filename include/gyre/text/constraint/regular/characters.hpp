#pragma once

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/utf8.hpp"

namespace gyre::detail {

inline constexpr char32_t kLastCharacter = 0x10FFFF;

/// Code points, or bytes, from `first` up to and including `last`.
struct CodeRange {
  char32_t first;
  char32_t last;

  [[nodiscard]] constexpr bool contains(char32_t code) const { return code >= first && code <= last; }
  auto operator<=>(const CodeRange&) const = default;
};

inline constexpr CodeRange kAllCharacters{0, kLastCharacter};
inline constexpr CodeRange kHighSurrogates{0xD800, 0xDBFF};
inline constexpr CodeRange kLowSurrogates{0xDC00, 0xDFFF};

constexpr std::optional<CodeRange> overlap(CodeRange left, CodeRange right) {
  const CodeRange both{(std::max)(left.first, right.first), (std::min)(left.last, right.last)};
  return both.first <= both.last ? std::optional(both) : std::nullopt;
}

/// Ranges in order, none touching the next.
using CharacterSet = std::vector<CodeRange>;

inline CharacterSet union_of(std::vector<CodeRange> ranges) {
  std::ranges::sort(ranges);
  CharacterSet set;
  for (const CodeRange range : ranges) {
    if (set.empty() || range.first > set.back().last + 1) set.push_back(range);
    set.back().last = (std::max)(set.back().last, range.last);
  }
  return set;
}

inline CharacterSet all_but(const CharacterSet& set) {
  CharacterSet rest;
  char32_t next = 0;
  for (const CodeRange range : set) {
    if (range.first > next) rest.push_back({next, range.first - 1});
    next = range.last + 1;
  }
  if (next <= kLastCharacter) rest.push_back({next, kLastCharacter});
  return rest;
}

/// `text` must be valid UTF-8.
inline std::u32string code_points(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) {
    const Character next = first_character(text);
    codes += next.code;
    text.remove_prefix(next.size);
  }
  return codes;
}

inline std::string utf8_of(char32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<int>(code), bytes.data())};
}

/// The characters of a general category of Unicode, such as "Lu", or of a family, such as "L".
/// Empty if there is none of that name.
inline CharacterSet general_category(std::string_view name) {
  static const auto runs = [] {
    std::vector<std::pair<CodeRange, std::string_view>> all;
    for (int code = 0, previous = -1; code <= static_cast<int>(kLastCharacter); ++code) {
      const int category = utf8proc_category(code);
      if (category != std::exchange(previous, category))
        all.emplace_back(CodeRange{static_cast<char32_t>(code), 0}, utf8proc_category_string(code));
      all.back().first.last = static_cast<char32_t>(code);
    }
    return all;
  }();
  std::vector<CodeRange> ranges;
  for (const auto& [range, category] : runs) {
    if (!name.empty() && category.starts_with(name)) ranges.push_back(range);
  }
  return union_of(std::move(ranges));
}

}  // namespace gyre::detail
