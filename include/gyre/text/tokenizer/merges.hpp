#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "gyre/text/tokenizer/vocabulary.hpp"

namespace gyre::detail {

/// What a pair of neighbouring tokens becomes. Lower ranks go first.
struct Merge {
  Token result = kNoToken;  // kNoToken: the pair stays apart
  std::uint32_t rank = 0;
};

/// Merges by pair. Open addressing, since this look-up is most of the encoder's time.
class MergeTable {
 public:
  explicit MergeTable(std::size_t capacity) : slots_(std::bit_ceil(2 * capacity + 1)) {}

  void set(Token left, Token right, Merge merge) { slots_[slot_of(left, right)] = {left, right, merge}; }
  Merge find(Token left, Token right) const { return slots_[slot_of(left, right)].merge; }

 private:
  struct Slot {
    Token left = kNoToken;  // kNoToken: free
    Token right = kNoToken;
    Merge merge;
  };

  /// The pair's slot, or the free one where it belongs.
  std::size_t slot_of(Token left, Token right) const {
    const std::uint64_t pair = static_cast<std::uint64_t>(left) << 24 ^ static_cast<std::uint64_t>(right);
    for (auto at = static_cast<std::size_t>(pair * 0x9E3779B97F4A7C15 >> 38);; ++at) {
      at &= slots_.size() - 1;
      const Slot& slot = slots_[at];
      if (slot.left == kNoToken || (slot.left == left && slot.right == right)) return at;
    }
  }

  std::vector<Slot> slots_;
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
      std::pop_heap(queue_.data(), queue_.data() + queue_.size());
      const auto rank = static_cast<std::uint32_t>(-queue_.back() >> 32);
      const auto at = static_cast<std::int32_t>(-queue_.back());
      queue_.pop_back();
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
    if (left.merge.result == kNoToken) return;
    queue_.push_back(-(std::int64_t{left.merge.rank} << 32 | at));
    std::push_heap(queue_.data(), queue_.data() + queue_.size());
  }

  std::vector<Symbol> symbols_;      // a linked list, in place
  std::vector<std::int64_t> queue_;  // a heap of -(rank << 32 | position), so the lowest is on top
};

}  // namespace gyre::detail
