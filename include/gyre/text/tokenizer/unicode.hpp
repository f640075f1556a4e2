#pragma once

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/text/utf8.hpp"

namespace gyre::detail {

inline const utf8proc_property_t& properties_of(char32_t code) {
  return *utf8proc_get_property(static_cast<utf8proc_int32_t>(code));
}

inline bool has_category(char32_t code, utf8proc_category_t first, utf8proc_category_t last) {
  const auto category = properties_of(code).category;
  return category >= first && category <= last;
}

inline bool is_separator(char32_t code) {
  return has_category(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

/// Unicode's White_Space: the separators and six controls.
inline bool is_white_space(char32_t code) {
  return (code >= '\t' && code <= '\r') || code == 0x85 || is_separator(code);
}

/// A letter, mark, digit, connector or joiner.
inline bool is_word_character(char32_t code) {
  return has_category(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_NL) ||
         properties_of(code).category == UTF8PROC_CATEGORY_PC || code == 0x200C || code == 0x200D;
}

inline void append_character(char32_t code, std::string& out) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data());
  out.append(reinterpret_cast<const char*>(bytes.data()), to_size(size));
}

/// The bytes of the grapheme cluster that `text` starts with. `text` must be valid and not empty.
inline std::size_t grapheme_size(std::string_view text) {
  Character previous = first_character(text);
  std::size_t size = previous.size;
  for (utf8proc_int32_t state = 0; size < text.size(); size += previous.size) {
    const Character next = first_character(text.substr(size));
    if (previous.code < 0x80 && next.code < 0x80 && previous.code != '\r')
      break;  // ASCII joins only as CR LF
    if (utf8proc_grapheme_break_stateful(static_cast<utf8proc_int32_t>(previous.code),
                                         static_cast<utf8proc_int32_t>(next.code), &state))
      break;
    previous = next;
  }
  return size;
}

/// Brings text to NFC, NFD, NFKC or NFKD. It drives utf8proc's stages one by one, because the one-call
/// form orders a run of accents in quadratic time.
struct NormalForm {
  bool compose;
  bool compatibility;

  /// Appends the normal form of `text`, which must be valid, to `out`.
  void append(std::string_view text, std::string& out) const {
    Codes cluster;
    while (!text.empty()) {
      const Character next = first_character(text);
      // Neither joins what precedes it, though utf8proc 2.8 lets a Hangul syllable swallow U+11A7.
      if (next.code < 0x80 || next.code == 0x11A7) flush(cluster, out);
      if (next.code < 0x80 && (text.size() == 1 || byte_of(text[1]) < 0x80)) {
        out += text[0];
      } else {
        decompose(next.code, cluster);
      }
      text.remove_prefix(next.size);
    }
    flush(cluster, out);
  }

 private:
  using Codes = std::vector<utf8proc_int32_t>;

  utf8proc_option_t options() const {
    return static_cast<utf8proc_option_t>(UTF8PROC_STABLE |
                                          (compose ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                                          (compatibility ? UTF8PROC_COMPAT : 0));
  }

  void decompose(char32_t code, Codes& cluster) const {
    std::array<utf8proc_int32_t, 18> parts;  // Unicode's longest decomposition, that of U+FDFA
    const auto count = utf8proc_decompose_char(static_cast<utf8proc_int32_t>(code), parts.data(),
                                               std::ssize(parts), options(), nullptr);
    for (Index i = 0; i < count; ++i) cluster.push_back(parts[to_size(i)]);
  }

  /// Sorts each run of accents by class. Those of one class keep their order.
  static void order_accents(Codes& cluster) {
    const auto class_of = [](utf8proc_int32_t code) { return utf8proc_get_property(code)->combining_class; };
    for (auto run = cluster.begin(); run != cluster.end();) {
      const auto end = std::ranges::find(run, cluster.end(), 0, class_of);
      if (end - run > 1) std::ranges::stable_sort(run, end, {}, class_of);
      run = end == cluster.end() ? end : end + 1;
    }
  }

  void flush(Codes& cluster, std::string& out) const {
    if (cluster.empty()) return;
    order_accents(cluster);
    cluster.push_back(0);  // room for the terminator that utf8proc writes
    const auto bytes = utf8proc_reencode(cluster.data(), std::ssize(cluster) - 1, options());
    out.append(reinterpret_cast<const char*>(cluster.data()), static_cast<std::size_t>(bytes));
    cluster.clear();
  }
};

}  // namespace gyre::detail
