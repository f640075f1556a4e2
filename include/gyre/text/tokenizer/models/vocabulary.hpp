#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/messages.hpp"
#include "gyre/text/tokenizer/models/open_table.hpp"
#include "gyre/text/tokenizer/models/text_list.hpp"
#include "gyre/text/tokenizer/prefix_trie.hpp"

namespace gyre::detail {

inline constexpr Token kNoToken = -1;

/// The model's tokens, by spelling and by id.
class Vocabulary {
 public:
  /// Ids that no token has. The bound keeps a small file from claiming a large table.
  static constexpr Index kMaxUnusedIds = 1 << 16;

  /// `ids` has one for each text, or none if the texts are in the order of their ids. Of two tokens with one
  /// spelling the later is found. Where `ids` are given, the earlier is dropped.
  Vocabulary(TextList texts, std::span<const Token> ids)
      : texts_(std::move(texts)), ids_(to_size(texts_.size())) {
    for (auto place = static_cast<Token>(texts_.size()); place-- > 0;) {
      const Token id = ids.empty() ? place : ids[to_size(place)];
      const Spelled spelled{this, texts_[place]};
      Slot& slot = ids_.find(spelled.hash, spelled);
      if (slot.empty() || ids.empty()) assign(id, place);
      if (slot.empty()) slot = {spelled.hash, id};
    }
    require_near(end() - 1, count_);
  }
  Vocabulary(Vocabulary&&) = default;  // no copies: tries point into the texts

  /// `ids` must rise. They may include added tokens that lie beyond the vocabulary.
  void set_special(std::vector<Token> ids) { special_ = std::move(ids); }
  bool is_special(Token id) const { return std::ranges::binary_search(special_, id); }

  /// The number of tokens, and one past the largest id.
  Token count() const { return count_; }
  Token end() const { return static_cast<Token>(places_.size()); }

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
      const std::optional<std::string_view> text = spelling(id);
      if (text && text->starts_with(prefix) && !is_special(id))
        entries.emplace_back(text->substr(prefix.size()), id);
    }
    return PrefixTrie(std::move(entries));
  }

  /// Nothing if no token has this id.
  std::optional<std::string_view> spelling(Token id) const {
    if (id >= end() || places_[to_size(id)] == kUnused) return std::nullopt;
    return texts_[places_[to_size(id)]];
  }

 private:
  static constexpr std::int32_t kUnused = -1;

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
      return slot.hash == hash && vocabulary->spelling(slot.id) == text;
    }
  };

  static void require_near(Token id, Index count) {
    require(id < count + kMaxUnusedIds, "id {} is far beyond the vocabulary's {} tokens", id, count);
  }

  void assign(Token id, std::int32_t place) {
    require_near(id, texts_.size());
    require(!spelling(id), "two tokens have id {}", id);
    places_.resize(to_size((std::max)(end(), id + 1)), kUnused);
    places_[to_size(id)] = place;
    ++count_;
  }

  TextList texts_;
  OpenTable<Slot> ids_;
  std::vector<std::int32_t> places_;  // in `texts_`, by id
  Token count_ = 0;
  std::vector<Token> special_;
};

}  // namespace gyre::detail
