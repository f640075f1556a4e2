#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/core/finite.hpp"
#include "gyre/core/types.hpp"
#include "gyre/model/config.hpp"
#include "gyre/simd/dispatch.hpp"

namespace gyre {

/// How a token is chosen. The steps run in transformers' order: penalty, hook, temperature, top-k, top-p,
/// min-p. A filter keeps or drops equal logits together.
struct SamplingOptions {
  double temperature = 0;         // 0: the largest logit, the first of equals
  Index top_k = 0;                // keeps the k likeliest; 0: all
  double top_p = 1;               // keeps the fewest likeliest whose probabilities reach this
  double min_p = 0;               // keeps those with at least this share of the largest probability
  double repetition_penalty = 1;  // divides the positive logits of earlier tokens, multiplies the negative
  std::uint64_t seed = 0;
  /// Called once for each token chosen. Minus infinity bans a token.
  std::function<void(std::span<float> logits, std::span<const Token> history)> edit_logits = {};
};

inline void validate(const SamplingOptions& options) {
  const auto require_share = [](double value, const char* what) {
    require(is_finite(value) && value >= 0 && value <= 1, "{} is {}; it must be from 0 to 1", what, value);
  };
  require(is_finite(options.temperature) && options.temperature >= 0,
          "the temperature must be finite and not negative, not {}", options.temperature);
  require(options.top_k >= 0, "top_k must not be negative, not {}", options.top_k);
  require_share(options.top_p, "top_p");
  require_share(options.min_p, "min_p");
  require_positive(options.repetition_penalty, "the repetition penalty");
}

/// Chooses tokens from logits, in a few vectorised passes, with no full sort and no allocation.
class Sampler {
 public:
  /// The n-th call's random numbers depend only on the seed and on `first_position` + n.
  explicit Sampler(Index vocab_size, SamplingOptions options = {}, Index first_position = 0)
      : options_(std::move(options)), vocab_size_(vocab_size), position_(first_position) {
    validate(options_);
    require_in_range(vocab_size, 1, kMaxVocabulary, "vocab_size");
    scores_.resize(to_size(round_up(vocab_size, kBlock)));
    peaks_.resize(scores_.size() / kBlock);
    masses_.resize(peaks_.size());
    if (options_.top_k > 0) candidates_.resize(scores_.size());
  }

  /// `history` is the sequence so far, for the repetition penalty and the hook.
  Token sample(std::span<const float> logits, std::span<const Token> history = {}) {
    load(logits, history);
    return choose();
  }
  Token sample(std::span<const double> logits, std::span<const Token> history = {}) {
    load(logits, history);
    return choose();
  }

 private:
  static constexpr Index kBlock = 64;           // scores that are summed, or skipped, together
  static constexpr float kNegligible = 1e-14F;  // of the best token's probability; less is never drawn
  static constexpr float kFarBelow = -50;       // an exponent that gives a negligible probability
  static constexpr float kLowest = std::numeric_limits<float>::lowest();
  using Block = Eigen::Array<float, kBlock, 1, Eigen::DontAlign>;

  Eigen::Map<Block> block(std::size_t index) { return Eigen::Map<Block>(&scores_[index * kBlock]); }

  template <class Test>
  std::int32_t count_in_block(std::size_t index, const Test& test) {
    const auto scores = block(index);
    std::int32_t count = 0;
    for (Index i = 0; i < kBlock; ++i) count += static_cast<std::int32_t>(test(scores[i]));
    return count;
  }

  template <class Scalar>
  void load(std::span<const Scalar> logits, std::span<const Token> history) {
    require(std::ssize(logits) == vocab_size_, "got {} logits for a vocabulary of {}", logits.size(),
            vocab_size_);
    std::fill(std::copy(logits.begin(), logits.end(), scores_.begin()), scores_.end(), kLowest);
    if (const double penalty = options_.repetition_penalty; penalty != 1) {
      for (const Token token : history) {
        require_in_range(token, 0, vocab_size_ - 1, "a token id");
        const double logit = logits[to_size(token)];
        scores_[to_size(token)] = static_cast<float>(logit > 0 ? logit / penalty : logit * penalty);
      }
    }
    if (options_.edit_logits) options_.edit_logits({scores_.data(), logits.size()}, history);
  }

  Token choose() {
    const float largest = find_peaks();
    random_state_ = mix(mix(options_.seed) + static_cast<std::uint64_t>(position_++));
    const auto best_block = std::find(peaks_.begin(), peaks_.end(), largest) - peaks_.begin();
    const auto best = std::find(scores_.begin() + best_block * kBlock, scores_.end(), largest);
    const bool best_fills_nucleus = options_.top_p * static_cast<double>(vocab_size_) <= 1;
    if (options_.temperature == 0 || options_.top_k == 1 || best_fills_nucleus) {
      return static_cast<Token>(best - scores_.begin());
    }
    to_probabilities(largest, top_k_cutoff(largest));
    double mass = keep_at_least(*best * kNegligible);
    const double nucleus = options_.top_p * mass;
    if (options_.min_p > 0) mass = keep_at_least(*best * static_cast<float>(options_.min_p));
    // Top-p by rejection: a token is in the nucleus if the likelier ones do not fill it. If they do, only
    // they stay in the draw, so this takes about 1 + ln(1 / top_p) rounds.
    for (;;) {
      const std::size_t token = draw(mass);
      if (options_.top_p < 1) mass = keep_at_least(std::nextafter(scores_[token], 2.F));
      if (options_.top_p == 1 || mass < nucleus) return static_cast<Token>(token);
    }
  }

  /// Fills `peaks_` and returns the largest score.
  float find_peaks() {
    constexpr std::int32_t kMagnitude = 0x7FFF'FFFF;  // NaN is told by its bits, for -ffast-math
    constexpr std::int32_t kInfinity = 0x7F80'0000;
    const auto is_nan = [](float score) {
      return (std::bit_cast<std::int32_t>(score) & kMagnitude) > kInfinity;
    };
    std::int32_t nans = 0;
    for (std::size_t index = 0; index < peaks_.size(); ++index) {
      nans += count_in_block(index, is_nan);
      peaks_[index] = block(index).maxCoeff();
    }
    require(nans == 0, "cannot sample: {} of the logits are NaN", nans);
    const float largest = *std::max_element(peaks_.begin(), peaks_.end());
    require(largest > kLowest, "cannot sample: every token is banned");
    require(is_finite(largest), "cannot sample: a logit is {}", largest);
    return largest;
  }

  /// The k-th largest score lies from `low` to `high`, and `above` scores exceed `high`.
  struct Bracket {
    float low;
    float high;
    Index above = 0;
  };

  /// The k-th largest score, selected from the few inside a bracket.
  float top_k_cutoff(float largest) {
    const Index k = options_.top_k;
    if (k == 0 || k >= vocab_size_) return kLowest;
    const Bracket bracket = k <= std::ssize(peaks_) ? bracket_by_peaks(largest) : bracket_by_pivots(largest);
    // 1 or 0, by arithmetic: a branch on either comparison would be a coin toss.
    const auto inside = [bracket](float score) {
      return (score >= bracket.low ? 1 : 0) - (score > bracket.high ? 1 : 0);
    };
    Index found = 0;
    for (std::size_t index = 0; index < peaks_.size(); ++index) {
      if (peaks_[index] < bracket.low || count_in_block(index, inside) == 0) continue;
      for (const float score : block(index)) {
        candidates_[to_size(found)] = score;
        found += inside(score);
      }
    }
    return nth_largest(k - bracket.above, candidates_.data(), found);
  }

  /// The k-th largest peak bounds the k-th largest score from below, which rules out most blocks.
  Bracket bracket_by_peaks(float largest) {
    std::copy(peaks_.begin(), peaks_.end(), candidates_.begin());
    return {nth_largest(options_.top_k, candidates_.data(), std::ssize(peaks_)), largest};
  }

  /// For a k beyond the number of blocks: bisects an even sample of the scores, counting those above a pivot.
  Bracket bracket_by_pivots(float largest) {
    constexpr Index kPivots = 511;
    std::array<float, kPivots> pivots{};
    for (Index i = 0; i < kPivots; ++i) pivots[to_size(i)] = scores_[to_size(i * vocab_size_ / kPivots)];
    Bracket bracket{kLowest, largest};
    float* left = pivots.data();
    for (Index half = kPivots / 2, count = kPivots; count > 0; count = half, half /= 2) {
      const float pivot = nth_largest(half + 1, left, count);
      Index above = 0;
      for (std::size_t index = 0; index < peaks_.size(); ++index) {
        above += count_in_block(index, [pivot](float score) { return score > pivot; });
      }
      const bool too_low = above >= options_.top_k;
      bracket = too_low ? Bracket{pivot, bracket.high, bracket.above} : Bracket{bracket.low, pivot, above};
      if (!too_low) left += half + 1;
    }
    return bracket;
  }

  /// Moves the larger scores before it; n is from 1. If bans left too few, a cutoff that keeps them all.
  static float nth_largest(Index n, float* scores, Index count) {
    if (n > count) return kLowest;
    std::nth_element(scores, scores + n - 1, scores + count, std::greater{});
    return (std::max)(scores[n - 1], kLowest);
  }

  /// The softmax at the temperature. Scores below `cutoff` come out negligible.
  void to_probabilities(float largest, float cutoff) {
    const auto coldness = static_cast<float>(1 / std::clamp(options_.temperature, 1e-30, 1e30));
    for (std::size_t index = 0; index < peaks_.size(); ++index) {
      float* scores = &scores_[index * kBlock];
      replace_below(scores, cutoff, kLowest);
      for (Index i = 0; i < kBlock; ++i) {
        const float exponent = (scores[i] - largest) * coldness;
        scores[i] = exponent < kFarBelow ? kFarBelow : exponent;
      }
      masses_[index] = peaks_[index] >= cutoff ? 1 : 0;
    }
    detail::dispatch(detail::SoftmaxJob<float>{scores_.data(), std::ssize(scores_), scores_.data()});
  }

  /// Zeroes the probabilities below `cutoff`. Returns the sum of the rest.
  double keep_at_least(float cutoff) {
    double mass = 0;
    for (std::size_t index = 0; index < masses_.size(); ++index) {
      if (masses_[index] == 0) continue;
      auto scores = block(index);
      replace_below(scores.data(), cutoff, 0);
      mass += masses_[index] = scores.sum();
    }
    return mass;
  }

  /// A plain loop, which compilers vectorise; Eigen 3.4's select() stays scalar.
  static void replace_below(float* scores, float cutoff, float replacement) {
    for (Index i = 0; i < kBlock; ++i) scores[i] = scores[i] < cutoff ? replacement : scores[i];
  }

  /// A token, in proportion to its probability. `mass` is the sum of all.
  std::size_t draw(double mass) {
    double point = mass * static_cast<double>(mix(random_state_++) >> 11U) * 0x1p-53;
    const std::size_t first = locate(masses_, point) * kBlock;
    return first + locate(std::span(scores_).subspan(first, kBlock), point);
  }

  /// Which of `weights`, laid end to end, covers `point`, which becomes the offset into it. If rounding
  /// left the point past the end, the last that is not 0.
  static std::size_t locate(std::span<const float> weights, double& point) {
    std::size_t found = 0;
    double offset = point;
    for (std::size_t index = 0; index < weights.size() && offset >= 0; ++index) {
      if (weights[index] == 0) continue;
      found = index;
      point = offset;
      offset -= weights[index];
    }
    return found;
  }

  /// SplitMix64's output for one state.
  static std::uint64_t mix(std::uint64_t state) {
    state = (state + 1) * 0x9E37'79B9'7F4A'7C15;
    state = (state ^ (state >> 30U)) * 0xBF58'476D'1CE4'E5B9;
    state = (state ^ (state >> 27U)) * 0x94D0'49BB'1331'11EB;
    return state ^ (state >> 31U);
  }

  SamplingOptions options_;
  Index vocab_size_;
  Index position_;
  std::uint64_t random_state_ = 0;
  std::vector<float> scores_;      // [blocks * kBlock] logits, then probabilities
  std::vector<float> peaks_;       // [blocks] the largest logit of each
  std::vector<float> masses_;      // [blocks] the summed probabilities of each; a block of mass 0 is not read
  std::vector<float> candidates_;  // for the top k
};

}  // namespace gyre
