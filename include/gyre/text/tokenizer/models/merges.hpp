#pragma once

#include <cstdint>
#include <functional>
#include <queue>
#include <type_traits>
#include <utility>
#include <vector>

#include "gyre/text/tokenizer/models/vocabulary.hpp"

namespace gyre::detail {

/// What a pair of neighbouring tokens becomes. Lower ranks go first.
struct Merge {
  Token result = kNoToken;  // kNoToken: the pair stays apart
  std::uint32_t rank = 0;
};

/// Merges by pair.
class MergeTable {
 public:
  explicit MergeTable(std::size_t capacity) : slots_(capacity) {}

  void set(Token left, Token right, Merge merge) { slot_of(slots_, left, right) = {left, right, merge}; }
  Merge find(Token left, Token right) const { return slot_of(slots_, left, right).merge; }

 private:
  struct Slot {
    Token left = kNoToken;
    Token right = kNoToken;
    Merge merge = {};

    bool empty() const { return merge.result == kNoToken; }
  };

  template <class Table>
  static auto slot_of(Table& table, Token left, Token right)
      -> std::conditional_t<std::is_const_v<Table>, const Slot&, Slot&> {
    return table.find(static_cast<std::uint64_t>(left) << 32U | static_cast<std::uint64_t>(right),
                      [=](const Slot& slot) { return slot.left == left && slot.right == right; });
  }

  OpenTable<Slot> slots_;
};

/// A run of tokens being merged: lowest rank first, then leftmost, in O(n log n). One to a thread.
class MergeRun {
 public:
  bool empty() const { return symbols_.empty(); }
  Token back() const { return symbols_.back().token; }

  void push(Token token) {
    const auto at = static_cast<std::int32_t>(symbols_.size());
    symbols_.push_back({token, at - 1, at + 1, {}});
  }

  /// Appends the merged tokens to `out`, and starts a new run.
  void flush(const MergeTable& merges, std::vector<Token>& out) {
    const auto end = static_cast<std::int32_t>(symbols_.size());
    for (std::int32_t at = 0; at + 1 < end; ++at) propose(merges, at);
    while (!queue_.empty()) {
      const auto [rank, at] = queue_.top();
      queue_.pop();
      Symbol& left = symbol(at);
      if (left.merge.result == kNoToken || left.merge.rank != rank) continue;  // its pair has changed since

      Symbol& right = symbol(left.next);
      left = {left.merge.result, left.previous, right.next, {}};
      right.merge = {};
      if (left.previous >= 0) propose(merges, left.previous);
      if (left.next < end) {
        symbol(left.next).previous = at;
        propose(merges, at);
      }
    }
    for (std::int32_t at = 0; at < end; at = symbol(at).next) out.push_back(symbol(at).token);
    symbols_.clear();
  }

 private:
  struct Symbol {
    Token token;
    std::int32_t previous;
    std::int32_t next;
    Merge merge;  // with the next
  };

  Symbol& symbol(std::int32_t at) { return symbols_[to_size(at)]; }

  void propose(const MergeTable& merges, std::int32_t at) {
    Symbol& left = symbol(at);
    left.merge = merges.find(left.token, symbol(left.next).token);
    if (left.merge.result != kNoToken) queue_.emplace(left.merge.rank, at);
  }

  using Candidate = std::pair<std::uint32_t, std::int32_t>;  // rank and position

  std::vector<Symbol> symbols_;  // a linked list, in place
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> queue_;
};

}  // namespace gyre::detail
