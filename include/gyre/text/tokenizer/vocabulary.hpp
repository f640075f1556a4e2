#pragma once

#include <algorithm>
#include <bit>
#include <string_view>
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
      : characters_(bytes),
        slots_(std::bit_ceil(to_size(2 * count + 1)), kNoToken),
        spellings_(to_size(count + kMaxUnusedIds)) {}

  void add(std::string_view text, Token id) {
    require(id < std::ssize(spellings_), "id {} is far beyond the vocabulary's {} tokens", id,
            std::ssize(spellings_) - kMaxUnusedIds);
    require(spelling(id) == nullptr, "two tokens have id {}", id);
    char* copy = reinterpret_cast<char*>(characters_.data()) + used_;
    used_ += text.copy(copy, text.size());
    spellings_[to_size(id)] = {copy, text.size()};
    Token& slot = slots_[slot_of(text)];
    require(slot == kNoToken, "{} is in the vocabulary twice", in_quotes(text));
    slot = id;
    ++count_;
    end_ = (std::max)(end_, id + 1);
  }

  /// The number of tokens, and one past the largest id.
  Token count() const { return count_; }
  Token end() const { return end_; }

  /// kNoToken if there is none.
  Token find(std::string_view spelling) const { return slots_[slot_of(spelling)]; }

  /// Null if no token has this id.
  const std::string_view* spelling(Token id) const {
    return id < end_ && spellings_[to_size(id)].data() != nullptr ? &spellings_[to_size(id)] : nullptr;
  }

 private:
  /// The spelling's slot, or the free one where it belongs.
  std::size_t slot_of(std::string_view spelling) const {
    const std::size_t hash = std::hash<std::string_view>{}(spelling);
    const std::size_t step =
        hash >> (4 * sizeof(hash)) | 1U;  // its own, so that neighbours form no long runs
    for (std::size_t at = hash;; at += step) {
      at &= slots_.size() - 1;
      if (slots_[at] == kNoToken || spellings_[to_size(slots_[at])] == spelling) return at;
    }
  }

  Buffer characters_;
  std::size_t used_ = 0;
  std::vector<Token> slots_;                 // ids by the hash of their spelling, with no allocation for each
  std::vector<std::string_view> spellings_;  // by id
  Token count_ = 0;
  Token end_ = 0;
};

}  // namespace gyre::detail
