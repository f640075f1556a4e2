#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/text/tokenizer/unicode.hpp"

// The normalizers that look at one character at a time. Each appends what it makes of valid UTF-8 to `out`.

namespace gyre::detail {

/// Replaces each character that `selects(code)` by what `write(code)` appends, and copies the rest.
void append_converting(std::string_view text, std::string& out, const auto& selects, const auto& write) {
  std::size_t done = 0;
  for (std::size_t at = 0; at < text.size();) {
    const Character next = first_character(text.substr(at));
    if (selects(next.code)) {
      out.append(text, done, at - done);
      write(next.code);
      done = at + next.size;
    }
    at += next.size;
  }
  out.append(text, done);
}

/// Python's `str.lower()`, except that a capital sigma at the end of a word is like any other.
inline void append_lowercase(std::string_view text, std::string& out) {
  const auto may_be_capital = [](char32_t code) { return code >= 0x80 || (code >= 'A' && code <= 'Z'); };
  append_converting(text, out, may_be_capital, [&](char32_t code) {
    append_character(static_cast<char32_t>(utf8proc_tolower(static_cast<utf8proc_int32_t>(code))), out);
    if (code == U'\u0130') out += "\xCC\x87";  // the dot of a dotted capital I stays, as an accent
  });
}

/// Drops the characters whose category lies from `First` to `Last`, none of which may be ASCII.
template <utf8proc_category_t First, utf8proc_category_t Last = First>
void append_without(std::string_view text, std::string& out) {
  const auto is_dropped = [](char32_t code) { return code >= 0x80 && has_category(code, First, Last); };
  append_converting(text, out, is_dropped, [](char32_t /*code*/) {});
}

/// BERT's `clean_text`: white space becomes a plain space; controls, formats, private use and U+FFFD go.
inline void append_cleaned(std::string_view text, std::string& out) {
  const auto is_unclean = [](char32_t code) {
    if (code >= ' ' && code <= '~') return false;
    return code == U'\uFFFD' || has_category(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_CO);
  };
  append_converting(text, out, is_unclean, [&](char32_t code) {
    if (code == '\t' || code == '\n' || code == '\r' || is_separator(code)) out += ' ';
  });
}

/// BERT's `handle_chinese_chars`: each ideograph becomes a word.
inline void append_spacing_ideographs(std::string_view text, std::string& out) {
  // Those of `tokenizers`, in which extension E begins at U+2B920 and not at Unicode's U+2B820.
  static constexpr std::array<std::pair<char32_t, char32_t>, 7> kRanges{{{0x3400, 0x4DBF},
                                                                         {0x4E00, 0x9FFF},
                                                                         {0xF900, 0xFAFF},
                                                                         {0x20000, 0x2A6DF},
                                                                         {0x2A700, 0x2B81F},
                                                                         {0x2B920, 0x2CEAF},
                                                                         {0x2F800, 0x2FA1F}}};
  const auto is_ideograph = [](char32_t code) {
    return code >= kRanges[0].first && std::ranges::any_of(kRanges, [=](auto range) {
             return code >= range.first && code <= range.second;
           });
  };
  append_converting(text, out, is_ideograph, [&](char32_t code) {
    out += ' ';
    append_character(code, out);
    out += ' ';
  });
}

}  // namespace gyre::detail
