#pragma once

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/tokenizer/models/vocabulary.hpp"
#include "gyre/text/tokenizer/prefix_trie.hpp"
#include "gyre/text/utf8.hpp"

namespace gyre::detail {

struct WordPieceOptions {
  std::string_view unknown;            // the token for a word that cannot be spelled
  std::string_view continuing_prefix;  // marks the tokens that do not begin a word: "##"
  Index max_characters;                // a longer word is unknown
};

/// BERT's model: takes the longest token that fits off the front of a word, until nothing is left.
class WordPiece {
 public:
  WordPiece(Vocabulary&& vocabulary, const WordPieceOptions& options)
      : vocabulary_(std::move(vocabulary)),
        beginning_(vocabulary_.trie_of_ordinary_tokens()),
        continuing_(vocabulary_.trie_of_ordinary_tokens(options.continuing_prefix)),
        unknown_(vocabulary_.required(options.unknown, "unk_token")),
        max_characters_(options.max_characters) {}

  const Vocabulary& vocabulary() const { return vocabulary_; }

  /// Appends the tokens of `word`, which must be valid UTF-8, to `out`.
  void encode(std::string_view word, std::vector<Token>& out) const {
    const std::size_t first = out.size();
    if (!is_too_long(word) && spell(word, out)) return;
    out.resize(first);
    out.push_back(unknown_);
  }

 private:
  bool is_too_long(std::string_view word) const {
    return std::ssize(word) > max_characters_ &&
           std::ssize(word) - std::ranges::count_if(word, is_continuation) > max_characters_;
  }

  /// False if it gets stuck on the way.
  bool spell(std::string_view word, std::vector<Token>& out) const {
    for (const PrefixTrie* tokens = &beginning_; !word.empty(); tokens = &continuing_) {
      const auto [spelling, token] = tokens->longest_prefix(word);
      if (spelling.empty()) return false;
      out.push_back(token);
      word.remove_prefix(spelling.size());
    }
    return true;
  }

  Vocabulary vocabulary_;
  PrefixTrie beginning_;
  PrefixTrie continuing_;
  Token unknown_;
  Index max_characters_;
};

}  // namespace gyre::detail
