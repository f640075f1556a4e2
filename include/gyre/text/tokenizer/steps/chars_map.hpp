#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/text/tokenizer/unicode.hpp"

namespace gyre::detail {

/// SentencePiece's normalization rules, compiled: the `Precompiled` normalizer.
class CharsMap {
 public:
  /// The most that a rule may multiply a size by, which is as much as NFKC does.
  static constexpr std::size_t kMaxGrowth = 11;

  /// `bytes`: the trie's size, the trie, and the replacements, each ended by a zero.
  explicit CharsMap(std::string_view bytes) {
    require(bytes.size() >= 4, "it is cut short");
    const std::size_t trie_bytes = little_endian(bytes);
    bytes.remove_prefix(4);
    require(trie_bytes > 0 && trie_bytes % 4 == 0 && trie_bytes <= bytes.size(),
            "its trie cannot have {} of its {} bytes", trie_bytes, bytes.size());
    for (std::size_t at = 0; at < trie_bytes; at += 4) units_.push_back({little_endian(bytes.substr(at))});
    replacements_ = bytes.substr(trie_bytes);
    require(valid_length(replacements_) == replacements_.size(), "its replacements are not UTF-8");
  }

  /// Appends the normal form of `text`, which must be valid, to `out`. SentencePiece itself takes the longest
  /// rule at each position. This follows `tokenizers`, which gives a short grapheme cluster as a whole to the
  /// shortest rule that it starts with, and takes other clusters a character at a time.
  void append(std::string_view text, std::string& out) const {
    constexpr std::size_t kShortClusterBytes = 5;
    while (!text.empty()) {
      std::string_view cluster = text.substr(0, grapheme_size(text));
      text.remove_prefix(cluster.size());
      const bool is_character = first_character(cluster).size == cluster.size();
      if (!is_character && cluster.size() <= kShortClusterBytes && append_replacement(cluster, out)) continue;
      while (!cluster.empty()) {
        const std::string_view character = cluster.substr(0, first_character(cluster).size);
        if (!append_replacement(character, out)) out += character;
        cluster.remove_prefix(character.size());
      }
    }
  }

 private:
  /// A node of a double-array trie in the format of Darts-clone. The node at `index` has its child for a byte
  /// at `index ^ offset() ^ byte`, if that has the byte for its label, and its leaf at `index ^ offset()`.
  struct Unit {
    std::uint32_t bits;

    std::uint32_t label() const { return bits & 0x8000'00FFU; }  // the top bit marks a leaf, which has none
    bool has_leaf() const { return (bits & 0x100U) != 0; }
    std::uint32_t offset() const { return (bits >> 10) << ((bits & 0x200U) != 0 ? 8 : 0); }
    std::uint32_t leaf_value() const { return bits & 0x7FFF'FFFFU; }  // where a replacement begins
  };

  static std::uint32_t little_endian(std::string_view bytes) {
    std::uint32_t value = 0;
    for (std::size_t i = 0; i < 4; ++i) value |= std::uint32_t{byte_of(bytes[i])} << (8 * i);
    return value;
  }

  /// False if no rule is a prefix of `text`.
  bool append_replacement(std::string_view text, std::string& out) const {
    std::size_t index = units_[0].offset();
    for (const char byte : text) {
      index ^= byte_of(byte);
      if (byte == 0 || index >= units_.size() || units_[index].label() != byte_of(byte)) return false;
      const Unit unit = units_[index];
      index ^= unit.offset();
      if (!unit.has_leaf()) continue;
      out += replacement_at(index, kMaxGrowth * text.size());
      return true;
    }
    return false;
  }

  /// A rule is checked when it is used, because a damaged trie may have cycles, and so no end of rules.
  std::string_view replacement_at(std::size_t leaf, std::size_t most_bytes) const {
    const std::size_t begin = leaf < units_.size() ? units_[leaf].leaf_value() : replacements_.size();
    require(begin < replacements_.size() && !is_continuation(replacements_[begin]),
            "the tokenizer's precompiled_charsmap is damaged: a rule has no replacement");
    const std::string_view replacement(replacements_.c_str() + begin);
    require(replacement.size() <= most_bytes,
            "the tokenizer's precompiled_charsmap makes a text more than {} times as long", kMaxGrowth);
    return replacement;
  }

  std::vector<Unit> units_;
  std::string replacements_;
};

}  // namespace gyre::detail
