#pragma once

#include <algorithm>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "gyre/core/buffer.hpp"
#include "gyre/io/messages.hpp"

namespace gyre::detail {

inline constexpr Token kNoToken = -1;

/// The model's tokens, by spelling and by id.
class Vocabulary {
 public:
  /// Ids that no token has. The bound keeps a small file from claiming a large table.
  static constexpr Index kMaxUnusedIds = 1 << 16;

  /// Has room for `count` tokens, of `bytes` in all.
  Vocabulary(Index count, Index bytes)
      : characters_(bytes), ids_(to_size(count)), spellings_(to_size(count + kMaxUnusedIds)) {}

  void add(std::string_view text, Token id) {
    require(id < std::ssize(spellings_), "id ", id, " is far beyond the vocabulary's ",
            std::ssize(spellings_) - kMaxUnusedIds, " tokens");
    require(spelling(id) == nullptr, "two tokens have id ", id);
    char* copy = reinterpret_cast<char*>(characters_.data()) + used_;
    used_ += text.copy(copy, text.size());
    spellings_[to_size(id)] = {copy, text.size()};
    require(ids_.try_emplace(spellings_[to_size(id)], id).second, in_quotes(text),
            " is in the vocabulary twice");
    end_ = (std::max)(end_, id + 1);
  }

  /// The number of tokens, and one past the largest id.
  Token count() const { return static_cast<Token>(ids_.size()); }
  Token end() const { return end_; }

  /// kNoToken if there is none.
  GYRE_NOINLINE Token find(std::string_view spelling) const {
    const auto entry = ids_.find(spelling);
    return entry == ids_.end() ? kNoToken : entry->second;
  }

  /// Null if no token has this id.
  const std::string_view* spelling(Token id) const {
    return id < end_ && spellings_[to_size(id)].data() != nullptr ? &spellings_[to_size(id)] : nullptr;
  }

 private:
  Buffer characters_;
  std::size_t used_ = 0;
  std::unordered_map<std::string_view, Token> ids_;
  std::vector<std::string_view> spellings_;  // by id
  Token end_ = 0;
};

}  // namespace gyre::detail
