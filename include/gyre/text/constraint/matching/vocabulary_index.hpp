#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/constraint/matching/token_trie.hpp"
#include "gyre/text/tokenizer/tokenizer.hpp"

namespace gyre::detail {

/// What constraints need to know of a tokenizer.
struct VocabularyIndex {
  Tokenizer tokenizer;
  TokenTrie tokens;

  /// If the decoder takes a space off the start of a text: the tokens as they read there,
  std::optional<TokenTrie> opening_tokens;
  /// and those that it takes whole, after which it takes no more.
  std::vector<Token> silent_openers;

  explicit VocabularyIndex(const Tokenizer& source) : tokenizer(source), tokens(texts_of(tokenizer)) {
    bool strips = false;
    for (Token token = 0; token < tokenizer.size(); ++token) {
      const std::string_view text = tokens.text(token);
      if (text.size() != 1 || !tokenizer.decode({token}).empty()) continue;
      strips = true;
      if (tokenizer.decode({token, token}) == text) silent_openers.push_back(token);
    }
    if (!strips) return;
    require(!silent_openers.empty(),
            "a tokenizer that strips several spaces off a text cannot be constrained");
    std::vector<std::string> texts;
    for (Token token = 0; token < tokenizer.size(); ++token) texts.push_back(opening_text(token));
    opening_tokens.emplace(std::move(texts));
  }

  /// The tokens that the tokenizer gives for `text` in the middle of a longer one; none if it has no exact
  /// spelling. Some tokenizers put a space before a text, so a new line goes first to take that.
  [[nodiscard]] std::vector<Token> encode(std::string_view text) const {
    std::vector<Token> all = tokenizer.encode('\n' + std::string(text), {.add_bos = false});
    auto first = all.end();
    while (!text.empty() && first != all.begin()) {
      const std::string_view last = tokens.text(*--first);
      if (last.empty() || !text.ends_with(last)) return {};
      text.remove_suffix(last.size());
    }
    all.erase(all.begin(), text.empty() ? first : all.end());
    return all;
  }

 private:
  static std::vector<std::string> texts_of(const Tokenizer& tokenizer) {
    std::vector<std::string> texts(to_size(tokenizer.size()));
    for (Token token = 0; token < std::ssize(texts); ++token) {
      if (!tokenizer.is_special(token)) texts[to_size(token)] = tokenizer.token_bytes(token);
    }
    return texts;
  }

  [[nodiscard]] std::string opening_text(Token token) const {
    const std::string_view text = tokens.text(token);
    if (!text.empty() && valid_length(text) == text.size()) return tokenizer.decode({token});
    return std::string(valid_length(text) == 0 ? text : "");  // a part of a character has nothing to strip
  }
};

}  // namespace gyre::detail
