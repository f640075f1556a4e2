#pragma once

#include <utf8proc.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/core/sort.hpp"
#include "gyre/text/utf8.hpp"

namespace gyre::detail {

inline const utf8proc_property_t& properties_of(char32_t code) {
  return *utf8proc_get_property(static_cast<utf8proc_int32_t>(code));
}

/// Unicode's White_Space: the separators and six controls.
inline bool is_white_space(char32_t code) {
  const auto category = properties_of(code).category;
  return (code >= '\t' && code <= '\r') || code == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

/// A letter, mark, digit, connector or joiner.
inline bool is_word_character(char32_t code) {
  const auto category = properties_of(code).category;
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC || code == 0x200C || code == 0x200D;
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
    std::vector<std::int64_t> accents;  // 8 bits of class, 34 of position and 21 of code
    for (std::size_t at = 0; at <= cluster.size(); ++at) {
      const std::int64_t rank = at < cluster.size() ? utf8proc_get_property(cluster[at])->combining_class : 0;
      if (rank != 0) accents.push_back(rank << 55 | std::int64_t{std::ssize(accents)} << 21 | cluster[at]);
      if (rank != 0 || accents.empty()) continue;
      sort_keys(accents);
      for (std::size_t i = 0; i < accents.size(); ++i)
        cluster[at - accents.size() + i] = static_cast<utf8proc_int32_t>(accents[i] & 0x1F'FFFF);
      accents.clear();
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
