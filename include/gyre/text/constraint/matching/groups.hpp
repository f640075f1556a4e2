#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "gyre/text/constraint/regular/characters.hpp"

// Bytes fall into at most 64 groups, so that one word can say which occur in a token, or in a whole branch
// of the vocabulary. A character is in the group of its first byte.

namespace gyre::detail {

/// A bit for each group.
using Groups = std::uint64_t;

inline constexpr Groups kAllGroups = ~Groups{0};

/// Each group is a range. Digits, capitals and small letters are one each, and other ASCII mostly stands
/// alone. The cuts past ASCII set apart some scripts, and the blocks that hold Unicode's spaces.
inline constexpr auto kGroupOfByte = [] {
  constexpr std::string_view kStarts =
      "\t\n\v\r\x0E !\"#$%&'()*+,-./0:;<=>?@A[\\]^_`a{|}~\x7F"
      "\x80\xC2\xC3\xC4\xD0\xD4\xE0\xE1\xE2\xE3\xE4\xE5\xEA\xEF\xF0";
  std::array<std::uint8_t, 256> groups{};
  for (std::size_t byte = 1; byte < groups.size(); ++byte)
    groups[byte] =
        static_cast<std::uint8_t>(groups[byte - 1] + (kStarts.contains(static_cast<char>(byte)) ? 1 : 0));
  return groups;
}();

inline constexpr std::size_t kGroupCount = kGroupOfByte.back() + 1;
static_assert(kGroupCount < 64);

constexpr Groups group_of(char32_t byte) { return Groups{1} << kGroupOfByte[byte]; }

constexpr Groups groups_of_bytes(CodeRange bytes) { return 2 * group_of(bytes.last) - group_of(bytes.first); }

constexpr Groups groups_of_characters(CodeRange range) {
  const auto first_byte = [](char32_t code) -> char32_t {
    return code < 0x80 ? code : code < 0x800 ? 0xC0 | code >> 6 : code < 0x10000 ? 0xE0 | code >> 12 : 0xF0;
  };
  return groups_of_bytes({first_byte(range.first), first_byte(range.last)});
}

/// The bytes after a character's first.
inline constexpr Groups kContinuationGroup = group_of(0x80);

}  // namespace gyre::detail
