#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "gyre/io/messages.hpp"

namespace gyre::detail {

inline constexpr Token kNoToken = -1;

/// The model's tokens, by spelling and by id.
class Vocabulary {
 public:
  /// Ids that no token has. The bound keeps a small file from claiming a large table.
  static constexpr Index kMaxUnusedIds = 1 << 16;

  /// For `count` tokens.
  explicit Vocabulary(Index count) : id_limit_(count + kMaxUnusedIds), ids_(to_size(2 * count)) {}
  Vocabulary(Vocabulary&&) = default;  // a copy would point into the original

  /// `text` must be new.
  void add(std::string_view text, Token id) {
    require(id < id_limit_, "id {} is far beyond the vocabulary's {} tokens", id, id_limit_ - kMaxUnusedIds);
    require(spelling(id) == nullptr, "two tokens have id {}", id);
    spellings_.resize(to_size((std::max)(end(), id + 1)));
    spellings_[to_size(id)] = ids_.emplace(text, id).first->first;
  }

  /// The number of tokens, and one past the largest id.
  Token count() const { return static_cast<Token>(ids_.size()); }
  Token end() const { return static_cast<Token>(spellings_.size()); }

  /// kNoToken if there is none.
  Token find(std::string_view spelling) const {
    const auto found = ids_.find(spelling);
    return found != ids_.end() ? found->second : kNoToken;
  }

  /// Null if no token has this id.
  const std::string_view* spelling(Token id) const {
    if (id >= end()) return nullptr;
    const std::optional<std::string_view>& text = spellings_[to_size(id)];
    return text ? &*text : nullptr;
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // so that a look-up builds no string
  };

  Index id_limit_;
  std::unordered_map<std::string, Token, Hash, std::equal_to<>> ids_;
  std::vector<std::optional<std::string_view>> spellings_;  // by id; views of the keys of `ids_`
};

}  // namespace gyre::detail
