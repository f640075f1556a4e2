#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>

#include "gyre/core/types.hpp"

namespace gyre::detail {

/// Scores that are summed, or skipped, together.
inline constexpr Index kScoreBlock = 64;

/// A plain loop, which compilers vectorise.
template <class Test>
std::int32_t count_in_block(std::span<const float> scores, std::size_t block, const Test& test) {
  const float* first = &scores[block * kScoreBlock];
  std::int32_t count = 0;
  for (Index i = 0; i < kScoreBlock; ++i) count += static_cast<std::int32_t>(test(first[i]));
  return count;
}

/// Finds where the k largest scores end, without sorting them.
class TopK {
 public:
  /// `scores`: [blocks * kScoreBlock], none NaN. `peaks`: [blocks], the largest of each.
  TopK(std::span<const float> scores, std::span<const float> peaks, Index k)
      : scores_(scores), peaks_(peaks), k_(k) {}

  /// The k-th largest score, selected from the few inside a bracket. `candidates` is scratch of the scores'
  /// size.
  [[nodiscard]] float cutoff(std::span<float> candidates) const {
    const Bracket bracket = find_bracket();
    // 1 or 0, by arithmetic: a branch on either comparison would be a coin toss.
    const auto inside = [bracket](float score) {
      return (score > bracket.low ? 1 : 0) - (score > bracket.high ? 1 : 0);
    };
    Index found = 0;
    for (std::size_t index = 0; index < peaks_.size(); ++index) {
      if (peaks_[index] <= bracket.low || count_in_block(scores_, index, inside) == 0) continue;
      for (const float score : scores_.subspan(index * kScoreBlock, kScoreBlock)) {
        candidates[to_size(found)] = score;
        found += inside(score);
      }
    }
    const Index rank = k_ - bracket.above;
    const bool bans_left_too_few = rank > found;
    return bans_left_too_few ? kLowest : nth_largest(rank, candidates.first(to_size(found)));
  }

 private:
  static constexpr float kLowest = std::numeric_limits<float>::lowest();

  /// The k-th largest score is above `low` and at most `high`, and `above` scores exceed `high`.
  struct Bracket {
    float low;
    float high;
    Index above = 0;
  };

  /// Bisects an even sample of the scores.
  [[nodiscard]] Bracket find_bracket() const {
    constexpr Index kPivots = 511;
    std::array<float, kPivots> sample{};
    for (Index i = 0; i < kPivots; ++i) {
      sample[to_size(i)] = (std::max)(scores_[to_size(i * std::ssize(scores_) / kPivots)], kLowest);
    }
    Bracket bracket{kLowest, (std::ranges::max)(peaks_)};
    for (std::span<float> pivots = sample; !pivots.empty();) {
      const std::size_t half = pivots.size() / 2;
      const float pivot = nth_largest(static_cast<Index>(half) + 1, pivots);
      const Index above = count_above(pivot);
      const bool too_low = above >= k_;
      bracket = too_low ? Bracket{pivot, bracket.high, bracket.above} : Bracket{bracket.low, pivot, above};
      pivots = too_low ? pivots.first(half) : pivots.last(half);
    }
    return bracket;
  }

  /// How many scores exceed `pivot`. Counting stops once there are k.
  [[nodiscard]] Index count_above(float pivot) const {
    Index count = 0;
    for (std::size_t index = 0; index < peaks_.size(); ++index) {
      if (peaks_[index] > pivot)
        count += count_in_block(scores_, index, [pivot](float x) { return x > pivot; });
      if (count >= k_) break;
    }
    return count;
  }

  /// Moves the larger scores before it; n is from 1.
  static float nth_largest(Index n, std::span<float> scores) {
    std::ranges::nth_element(scores, scores.begin() + n - 1, std::greater{});
    return scores[to_size(n - 1)];
  }

  std::span<const float> scores_;
  std::span<const float> peaks_;
  Index k_;
};

}  // namespace gyre::detail
