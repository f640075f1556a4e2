#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "gyre/core/error.hpp"

namespace gyre::detail {

inline constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

/// What a run of bytes starts with.
struct Character {
  enum class State { whole, cut_short, invalid };
  State state;
  std::size_t size;  // bytes; unless whole, those that one U+FFFD stands for (Unicode's "maximal subpart")
  char32_t code = 0;
};

constexpr unsigned char byte_of(char c) { return static_cast<unsigned char>(c); }
constexpr bool is_continuation(char c) { return (byte_of(c) & 0xC0) == 0x80; }

/// `bytes` must start with one that is not ASCII.
constexpr Character first_multibyte_character(std::string_view bytes) {
  const char32_t lead = byte_of(bytes[0]);
  if (lead < 0xC2 || lead > 0xF4) return {Character::State::invalid, 1};

  // The second byte's range rules out overlong forms, surrogates and codes past U+10FFFF.
  const int lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  const int highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  const std::size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  char32_t code = lead & (0x7FU >> size);
  for (std::size_t i = 1; i < size; ++i) {
    if (i == bytes.size()) return {Character::State::cut_short, i};
    const unsigned char byte = byte_of(bytes[i]);
    if (i == 1 ? byte < lowest || byte > highest : !is_continuation(bytes[i])) {
      return {Character::State::invalid, i};
    }
    code = code << 6 | (byte & 0x3FU);
  }
  return {Character::State::whole, size, code};
}

/// `bytes` must not be empty.
constexpr Character first_character(std::string_view bytes) {
  const char32_t lead = byte_of(bytes[0]);
  return lead < 0x80 ? Character{Character::State::whole, 1, lead} : first_multibyte_character(bytes);
}

/// `text` must be valid and not empty.
constexpr Character last_character(std::string_view text) {
  std::size_t start = text.size() - 1;
  while (is_continuation(text[start])) --start;
  return first_character(text.substr(start));
}

/// The length of the longest start of `bytes` that is valid UTF-8.
constexpr std::size_t valid_length(std::string_view bytes) {
  std::size_t length = 0;
  while (length < bytes.size()) {
    const Character next = first_character(bytes.substr(length));
    if (next.state != Character::State::whole) break;
    length += next.size;
  }
  return length;
}

inline void require_utf8(std::string_view text, std::string_view what) {
  const std::size_t length = valid_length(text);
  require(length == text.size(), "{} is not valid UTF-8 at byte {}; save it as UTF-8", what, length);
}

/// Unmarked UTF-16 can be valid UTF-8, with every other byte zero. A stray zero is still text.
inline void require_not_utf16(std::string_view text, std::string_view what) {
  require(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"), "{} is UTF-16; save it as UTF-8",
          what);
  const auto zeros = std::ranges::count(text, '\0');
  require(zeros < 2 || 3 * zeros <= std::ssize(text),
          "{} is full of zero bytes, so it is UTF-16 or binary; save it as UTF-8 text", what);
}

/// Appends `text` to `out` with `to` in place of each `from`, which must not be empty.
inline void append_replacing(std::string_view text, std::string_view from, std::string_view to,
                             std::string& out) {
  for (std::size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    out.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  out.append(text);
}

}  // namespace gyre::detail
