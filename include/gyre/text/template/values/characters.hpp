#pragma once

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "gyre/text/tokenizer/unicode.hpp"
#include "gyre/text/utf8.hpp"

// Characters as Python's str sees them.
namespace gyre::detail::jinja {

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::contains(words, word);
}

constexpr bool is_ascii_digit(char c) { return c >= '0' && c <= '9'; }

inline bool is_space(char32_t code) { return is_white_space(code) || (code >= 0x1C && code <= 0x1F); }

inline bool is_line_break(char32_t code) {
  return std::u32string_view(U"\n\v\f\r\x1C\x1D\x1E\x85\u2028\u2029").contains(code);
}

/// What `repr` leaves unescaped: letters, marks, numbers, punctuation, symbols and the space.
inline bool is_printable(char32_t code) {
  return code == ' ' || has_category(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_SO);
}

inline std::string utf8_of(char32_t code) {
  std::string bytes;
  append_character(code, bytes);
  return bytes;
}

/// As Python writes a character in a string literal: \xe9, \u20ac, \U0001f9ed.
inline std::string hex_escape(char32_t code) {
  const unsigned number = code;
  if (code <= 0xFF) return std::format("\\x{:02x}", number);
  return code <= 0xFFFF ? std::format("\\u{:04x}", number) : std::format("\\U{:08x}", number);
}

/// The bytes at the start of `text` whose characters all pass `test`.
inline std::size_t leading(std::string_view text, const auto& test) {
  std::size_t size = 0;
  while (size < text.size()) {
    const Character next = first_character(text.substr(size));
    if (!test(next.code)) break;
    size += next.size;
  }
  return size;
}

/// The same at its end.
inline std::size_t trailing(std::string_view text, const auto& test) {
  std::size_t size = 0;
  while (size < text.size()) {
    const Character last = last_character(text.substr(0, text.size() - size));
    if (!test(last.code)) break;
    size += last.size;
  }
  return size;
}

inline std::string_view trimmed(std::string_view text) {
  text.remove_prefix(leading(text, is_space));
  text.remove_suffix(trailing(text, is_space));
  return text;
}

enum class Case { lower, upper, title };

inline char32_t simple_case(char32_t code, Case target) {
  const auto map = target == Case::lower   ? utf8proc_tolower
                   : target == Case::upper ? utf8proc_toupper
                                           : utf8proc_totitle;
  return static_cast<char32_t>(map(static_cast<utf8proc_int32_t>(code)));
}

/// Nothing for a character without case. Raised and lowered letters, such as "ª", count as lower case.
inline std::optional<Case> case_of(char32_t code) {
  const utf8proc_property_t& properties = properties_of(code);
  if (properties.category == UTF8PROC_CATEGORY_LT) return Case::title;
  if (properties.category == UTF8PROC_CATEGORY_LU || simple_case(code, Case::lower) != code)
    return Case::upper;
  if (properties.category == UTF8PROC_CATEGORY_LL || simple_case(code, Case::upper) != code)
    return Case::lower;
  const bool is_enclosed_capital = code >= 0x1F130 && code <= 0x1F189 && (code - 0x1F130) % 32 < 26;
  if (is_enclosed_capital) return Case::upper;
  if (!has_category(code, UTF8PROC_CATEGORY_LM, UTF8PROC_CATEGORY_LO)) return std::nullopt;
  std::string plain;
  NormalForm{.compose = true, .compatibility = true}.append(utf8_of(code), plain);
  const bool stands_for_letter =
      has_category(first_character(plain).code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LL);
  return stands_for_letter ? std::optional(Case::lower) : std::nullopt;
}

inline bool is_cased(char32_t code) { return case_of(code).has_value(); }

/// Accents, modifiers, and the punctuation that may stand inside a word.
inline bool is_case_ignorable(char32_t code) {
  const auto category = properties_of(code).category;
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
         category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
         category == UTF8PROC_CATEGORY_SK ||
         std::u32string_view(U"'.:\u00B7\u0387\u2018\u2019").contains(code);
}

/// Unicode's full case mapping, in which one letter may become several: "ß" becomes "SS". utf8proc has no
/// table of those, but they are the letters whose case folding is several.
inline std::string full_case(char32_t code, Case target) {
  if (target == Case::lower) return code == U'\u0130' ? "i\u0307" : utf8_of(simple_case(code, target));

  std::array<utf8proc_int32_t, 4> folded{};
  const auto count = to_size(utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), folded.data(),
                                                     std::ssize(folded), UTF8PROC_CASEFOLD, nullptr));
  const char32_t simple = simple_case(code, target);
  const bool is_capital = properties_of(code).category == UTF8PROC_CATEGORY_LU;
  const bool has_title_form = target == Case::title && properties_of(simple).category == UTF8PROC_CATEGORY_LT;
  if (count == 1 || is_capital || has_title_form) return utf8_of(simple);

  std::string letters;
  bool follows_capital = false;
  for (std::size_t i = 0; i < count; ++i) {
    const auto part = static_cast<char32_t>(folded[i]);
    if (target == Case::title && follows_capital) {
      letters += utf8_of(part == U'\u03B9' ? U'\u0345' : part);  // the iota goes back below its letter
    } else {
      letters += utf8_of(simple_case(part, Case::upper));
    }
    follows_capital |= is_cased(part);
  }
  return letters;
}

}  // namespace gyre::detail::jinja
