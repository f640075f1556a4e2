#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "gyre/io/messages.hpp"

namespace gyre::detail {

inline constexpr Token kNoToken = -1;

/// The model's tokens, by spelling and by id.
class Vocabulary {
 public:
  using Entries = std::vector<std::pair<std::string, Token>>;

  /// Ids that no token has. The bound keeps a small file from claiming a large table.
  static constexpr Index kMaxUnusedIds = 1 << 16;

  explicit Vocabulary(Entries&& entries) {
    ids_.reserve(entries.size());
    for (auto& [text, id] : entries) {
      require(id < std::ssize(entries) + kMaxUnusedIds, "id ", id, " is far beyond the vocabulary's ",
              entries.size(), " tokens");
      const auto [entry, is_new] = ids_.emplace(std::move(text), id);
      if (!is_new) fail(in_quotes(entry->first), " is in the vocabulary twice");
      if (id >= end()) spellings_.resize(to_size(id) + 1);
      require(spellings_[to_size(id)] == nullptr, "two tokens have id ", id);
      spellings_[to_size(id)] = &entry->first;
    }
  }

  Vocabulary(Vocabulary&&) = default;  // a copy would point into the original

  /// The number of tokens, and one past the largest id.
  Token count() const { return static_cast<Token>(ids_.size()); }
  Token end() const { return static_cast<Token>(spellings_.size()); }

  /// kNoToken if there is none.
  Token find(std::string_view spelling) const {
    const auto entry = ids_.find(spelling);
    return entry == ids_.end() ? kNoToken : entry->second;
  }

  /// Null if no token has this id.
  const std::string* spelling(Token id) const { return id < end() ? spellings_[to_size(id)] : nullptr; }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::unordered_map<std::string, Token, Hash, std::equal_to<>> ids_;
  std::vector<const std::string*> spellings_;  // the keys of ids_
};

}  // namespace gyre::detail
