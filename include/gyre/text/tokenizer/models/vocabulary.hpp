#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/messages.hpp"
#include "gyre/text/tokenizer/models/open_table.hpp"
#include "gyre/text/tokenizer/prefix_trie.hpp"

namespace gyre::detail {

inline constexpr Token kNoToken = -1;

/// The model's tokens, by spelling and by id.
class Vocabulary {
 public:
  /// Ids that no token has. The bound keeps a small file from claiming a large table.
  static constexpr Index kMaxUnusedIds = 1 << 16;

  /// For at most `count` tokens.
  explicit Vocabulary(Index count) : id_limit_(count + kMaxUnusedIds), ids_(to_size(count)) {}
  Vocabulary(Vocabulary&&) = default;  // a copy would point into the original

  /// Of two tokens with one spelling, the later is found.
  void add(std::string_view text, Token id) {
    require(id < id_limit_, "id {} is far beyond the vocabulary's {} tokens", id, id_limit_ - kMaxUnusedIds);
    require(spelling(id) == nullptr, "two tokens have id {}", id);
    spellings_.resize(to_size((std::max)(end(), id + 1)));
    spellings_[to_size(id)] = texts_.emplace_back(text);
    const Spelled spelled{this, text};
    ids_.find(spelled.hash, spelled) = {spelled.hash, id};
    ++count_;
  }

  /// `ids` must rise. They may include added tokens that lie beyond the vocabulary.
  void set_special(std::vector<Token> ids) { special_ = std::move(ids); }
  bool is_special(Token id) const { return std::ranges::binary_search(special_, id); }

  /// The number of tokens, and one past the largest id.
  Token count() const { return count_; }
  Token end() const { return static_cast<Token>(spellings_.size()); }

  /// kNoToken if there is none.
  Token find(std::string_view spelling) const {
    const Spelled spelled{this, spelling};
    return ids_.find(spelled.hash, spelled).id;
  }

  /// The same for a token that the file gives a role, such as "unk_token", and so must have.
  Token required(std::string_view spelling, std::string_view role) const {
    const Token id = find(spelling);
    if (id == kNoToken) fail("the vocabulary lacks its {}, {}", role, in_quotes(spelling));
    return id;
  }

  /// The tokens that are not special and start with `prefix`, by the rest of their spelling.
  PrefixTrie trie_of_ordinary_tokens(std::string_view prefix = "") const {
    std::vector<PrefixTrie::Entry> entries;
    for (Token id = end() - 1; id >= 0; --id) {  // downwards, since the trie takes the first of two alike
      const std::string_view* text = spelling(id);
      if (text != nullptr && text->starts_with(prefix) && !is_special(id))
        entries.emplace_back(text->substr(prefix.size()), id);
    }
    return PrefixTrie(std::move(entries));
  }

  /// Null if no token has this id.
  const std::string_view* spelling(Token id) const {
    if (id >= end()) return nullptr;
    const std::optional<std::string_view>& text = spellings_[to_size(id)];
    return text ? &*text : nullptr;
  }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    Token id = kNoToken;

    bool empty() const { return id == kNoToken; }
  };

  struct Spelled {
    const Vocabulary* vocabulary;
    std::string_view text;
    std::uint32_t hash = static_cast<std::uint32_t>(std::hash<std::string_view>()(text));

    bool operator()(const Slot& slot) const {
      return slot.hash == hash && vocabulary->spellings_[to_size(slot.id)] == text;
    }
  };

  Index id_limit_;
  Token count_ = 0;
  std::vector<Token> special_;
  OpenTable<Slot> ids_;
  std::deque<std::string> texts_;
  std::vector<std::optional<std::string_view>> spellings_;  // by id; views of `texts_`
};

}  // namespace gyre::detail
