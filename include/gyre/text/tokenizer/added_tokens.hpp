#pragma once

#include <algorithm>
#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/core/types.hpp"
#include "gyre/text/tokenizer/prefix_trie.hpp"
#include "gyre/text/tokenizer/steps/steps.hpp"
#include "gyre/text/tokenizer/unicode.hpp"

namespace gyre::detail {

/// A token that is found in the text as a whole, before the rest is cut into words.
struct AddedToken {
  Token id = 0;
  std::string content;
  std::string pattern;  // what is searched for: the content, normalized if `normalized`
  bool special = false;
  bool normalized = false;   // searched for after the normalizer, not before
  bool single_word = false;  // not next to a letter or digit
  bool strip_left = false;   // swallows the white space before it
  bool strip_right = false;
};

/// Finds added tokens in text: the leftmost, then the longest.
class AddedTokenFinder {
 public:
  /// Finds those of `tokens` whose `normalized` is as given. They must outlive this and stay where they are.
  AddedTokenFinder(const std::vector<AddedToken>& tokens, bool normalized)
      : tokens_(tokens.data()), patterns_(entries_of(tokens, normalized)) {
    for (const AddedToken& token : tokens) {
      if (token.normalized == normalized && !token.pattern.empty())
        first_bytes_[byte_of(token.pattern[0])] = true;
    }
  }

  bool empty() const { return patterns_.empty(); }

  /// Appends tokens to `out` and calls `on_text(piece)`, in the order of the text. A token counts only if
  /// `allows(token, begin, end)`, given the bytes of `piece.text` that spell it.
  void split(Piece piece, CallableRef<bool(const AddedToken&, std::size_t, std::size_t)> allows,
             CallableRef<void(Piece)> on_text, std::vector<Token>& out) const {
    const std::string_view text = piece.text;
    std::size_t done = 0;
    std::size_t blank_end = 0;  // remembered so that no white space is scanned twice
    for (std::size_t at = 0; at < text.size();) {
      const AddedToken* token = first_bytes_[byte_of(text[at])] ? longest_at(text.substr(at)) : nullptr;
      if (token == nullptr) {
        ++at;
        continue;
      }
      std::size_t begin = std::exchange(at, at + token->pattern.size());
      if (!allows(*token, begin, at)) continue;
      if (token->single_word && touches_word(text.substr(0, begin), text.substr(at))) continue;
      if (token->strip_left) begin = blank_before(text, begin, done);
      if (token->strip_right) blank_end = blank_after(text, (std::max)(at, blank_end));

      const std::size_t end = token->strip_right ? blank_end : at;
      if (done < begin) on_text(piece.slice(done, begin));
      if (begin < end) out.push_back(token->id);
      done = end;
    }
    if (done < text.size()) on_text(piece.slice(done, text.size()));
  }

 private:
  /// Two tokens may be normalized alike. Then the one whose content sorts first is found.
  static std::vector<PrefixTrie::Entry> entries_of(const std::vector<AddedToken>& tokens, bool normalized) {
    std::vector<PrefixTrie::Entry> entries;
    for (std::size_t index = 0; index < tokens.size(); ++index) {
      if (tokens[index].normalized == normalized)
        entries.emplace_back(tokens[index].pattern, static_cast<std::int32_t>(index));
    }
    std::ranges::sort(entries, {}, [&](const PrefixTrie::Entry& entry) -> std::string_view {
      return tokens[to_size(entry.value)].content;
    });
    return entries;
  }

  const AddedToken* longest_at(std::string_view text) const {
    const auto [pattern, index] = patterns_.longest_prefix(text);
    return pattern.empty() ? nullptr : &tokens_[index];
  }

  static bool touches_word(std::string_view before, std::string_view after) {
    return (!before.empty() && is_word_character(last_character(before).code)) ||
           (!after.empty() && is_word_character(first_character(after).code));
  }

  /// Where the white space that ends at `at` begins, but no earlier than `floor`.
  static std::size_t blank_before(std::string_view text, std::size_t at, std::size_t floor) {
    while (at > floor) {
      const Character previous = last_character(text.substr(0, at));
      if (!is_white_space(previous.code)) return at;
      at -= previous.size;
    }
    return floor;
  }

  static std::size_t blank_after(std::string_view text, std::size_t at) {
    while (at < text.size()) {
      const Character next = first_character(text.substr(at));
      if (!is_white_space(next.code)) break;
      at += next.size;
    }
    return at;
  }

  const AddedToken* tokens_;
  PrefixTrie patterns_;  // to indices of `tokens_`
  std::bitset<256> first_bytes_;
};

}  // namespace gyre::detail
