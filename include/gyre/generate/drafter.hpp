#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "gyre/core/types.hpp"

namespace gyre {

/// Tokens guessed ahead, and how many of them were right.
struct DraftCounts {
  Index proposed = 0;
  Index accepted = 0;
};

namespace detail {

/// Prompt-lookup speculative decoding: guesses that a text which has begun to repeat an earlier passage will
/// go on doing so. After a draft that misses it waits for a longer match, after one that hits for a shorter.
class Drafter {
 public:
  static constexpr Index kMaxDraft = 5;  // with the token before it, one tile of six rows

  /// Up to `limit` tokens that may follow `history` and then `latest`. Valid until the next call.
  std::span<const Token> propose(std::span<const Token> history, Token latest, Index limit) {
    end_draft();
    if (limit <= 0) return {};
    const Match match = longest_match(history, latest);
    if (match.length < needed_match_) return {};
    drafted_ = (std::min)(limit, kMaxDraft);
    // A copy that reaches the present goes on into `latest` and then into the draft itself.
    for (std::size_t i = 0, from = match.next; i < to_size(drafted_); ++i, ++from) {
      draft_[i] = from < history.size()    ? history[from]
                  : from == history.size() ? latest
                                           : draft_[from - history.size() - 1];
    }
    counts_.proposed += drafted_;
    return std::span(draft_).first(to_size(drafted_));
  }

  /// Records that `token` came next and was already computed. That counts only if it is the draft's own.
  void accept(Token token) {
    if (hits_ == drafted_ || draft_[to_size(hits_)] != token) return;
    ++hits_;
    ++counts_.accepted;
  }

  /// No more of the last draft will be accepted.
  void end_draft() {
    if (drafted_ > 0 && hits_ == 0) needed_match_ = (std::min)(needed_match_ + 1, kLongestMatch);
    if (hits_ > 1) needed_match_ = (std::max)(needed_match_ - 1, kShortestMatch);
    drafted_ = hits_ = 0;
  }

  [[nodiscard]] DraftCounts counts() const { return counts_; }

 private:
  static constexpr Index kShortestMatch = 3;
  static constexpr Index kLongestMatch = 32;  // comparing stops here, which keeps the search linear

  struct Match {
    Index length = 0;
    std::size_t next = 0;  // where the passage goes on in the history
  };

  /// The earlier passage that ends most like the text does now; of equals, the most recent.
  static Match longest_match(std::span<const Token> history, Token latest) {
    Match best;
    for (std::size_t next = history.size(); next > 0; --next) {
      if (history[next - 1] != latest) continue;
      const auto before = history.first(next - 1).last((std::min)(next - 1, to_size(kLongestMatch - 1)));
      const Index length =
          1 + (std::mismatch(before.rbegin(), before.rend(), history.rbegin()).first - before.rbegin());
      if (length > best.length) best = {length, next};
      if (length == kLongestMatch) break;
    }
    return best;
  }

  std::array<Token, kMaxDraft> draft_{};
  Index drafted_ = 0;  // tokens in the last draft
  Index hits_ = 0;     // ... that were right
  Index needed_match_ = kShortestMatch;
  DraftCounts counts_;
};

}  // namespace detail
}  // namespace gyre
