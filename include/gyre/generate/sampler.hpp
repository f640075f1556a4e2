#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/core/finite.hpp"
#include "gyre/core/matrix.hpp"
#include "gyre/core/types.hpp"
#include "gyre/core/workspace.hpp"
#include "gyre/generate/sampling_options.hpp"
#include "gyre/generate/top_k.hpp"
#include "gyre/kernels/softmax.hpp"
#include "gyre/model/config.hpp"

namespace gyre {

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
    if (top_k() > 0) candidates_.resize(scores_.size());
  }

  /// The next call is the one for `position`.
  void seek(Index position) { position_ = position; }

  /// `logits`: [vocab] of any floating-point type. `history` is the sequence so far, for the repetition
  /// penalty and the hook.
  template <std::ranges::contiguous_range Logits>
  Token sample(const Logits& logits, std::span<const Token> history = {}) {
    return sample(logits, history, [](std::span<float> /*logits*/) {});
  }

  /// The same, with `mask(std::span<float> logits)` called after the hook, so that its bans are final.
  template <std::ranges::contiguous_range Logits, class ApplyMask>
  Token sample(const Logits& logits, std::span<const Token> history, const ApplyMask& mask) {
    load<std::ranges::range_value_t<Logits>>(logits, history);
    mask(std::span(scores_).first(to_size(vocab_size_)));
    return choose();
  }

 private:
  static constexpr Index kBlock = detail::kScoreBlock;
  static constexpr float kNegligible = 1e-14F;   // of the best token's probability; less is never drawn
  static constexpr float kLowestExponent = -50;  // an exponent that gives a negligible probability
  static constexpr float kLowest = std::numeric_limits<float>::lowest();
  using Block = Eigen::Array<float, kBlock, 1, Eigen::DontAlign>;

  [[nodiscard]] Index top_k() const { return options_.top_k.value_or(0); }

  Eigen::Map<Block> block(std::size_t index) { return Eigen::Map<Block>(&scores_[index * kBlock]); }

  template <class Scalar>
  void load(std::span<const Scalar> logits, std::span<const Token> history) {
    require(!scores_.empty(), "this sampler has been moved from");
    require(std::ssize(logits) == vocab_size_, "got {} logits for a vocabulary of {}", logits.size(),
            vocab_size_);
    const auto to_float = [](Scalar logit) { return static_cast<float>(logit); };
    std::fill(std::ranges::transform(logits, scores_.begin(), to_float).out, scores_.end(), kLowest);
    if (const double penalty = options_.repetition_penalty.value_or(1); penalty != 1) {
      for (const Token token : history) {
        require_in_range(token, 0, vocab_size_ - 1, "a token id");
        const auto logit = static_cast<double>(logits[to_size(token)]);
        scores_[to_size(token)] = static_cast<float>(logit > 0 ? logit / penalty : logit * penalty);
      }
    }
    if (options_.edit_logits) options_.edit_logits({scores_.data(), logits.size()}, history);
  }

  Token choose() {
    const double top_p = options_.top_p.value_or(1);
    const double min_p = options_.min_p.value_or(0);
    const float largest = find_peaks();
    random_state_ = mix(mix(options_.seed) + static_cast<std::uint64_t>(position_++));
    const auto best_block = std::find(peaks_.begin(), peaks_.end(), largest) - peaks_.begin();
    const auto best = std::find(scores_.begin() + best_block * kBlock, scores_.end(), largest);
    const bool best_fills_nucleus = top_p * static_cast<double>(vocab_size_) <= 1;
    if (options_.effective_temperature() == 0 || top_k() == 1 || best_fills_nucleus) {
      return static_cast<Token>(best - scores_.begin());
    }
    to_probabilities(largest, top_k_cutoff());
    double mass = keep_at_least(*best * kNegligible);
    const double nucleus = top_p * mass;
    if (min_p > 0) mass = keep_at_least(*best * static_cast<float>(min_p));
    // Top-p by rejection: a token is in the nucleus if the likelier ones do not fill it. If they do, only
    // they stay in the draw, so this takes about 1 + ln(1 / top_p) rounds.
    for (;;) {
      const std::size_t token = draw(mass);
      if (top_p < 1) mass = keep_at_least(std::nextafter(scores_[token], 2.F));
      if (top_p == 1 || mass < nucleus) return static_cast<Token>(token);
    }
  }

  /// Fills `peaks_` and returns the largest score.
  float find_peaks() {
    constexpr std::int32_t kMagnitude = 0x7FFF'FFFF;  // NaN is told by its bits, for -ffast-math
    constexpr std::int32_t kInfinity = 0x7F80'0000;
    const auto has_nan_bits = [](float score) {
      return (std::bit_cast<std::int32_t>(score) & kMagnitude) > kInfinity;
    };
    std::int32_t nans = 0;
    for (std::size_t index = 0; index < peaks_.size(); ++index) {
      nans += detail::count_in_block(scores_, index, has_nan_bits);
      peaks_[index] = block(index).maxCoeff();
    }
    require(nans == 0, "cannot sample: {} of the logits are NaN", nans);
    const float largest = *std::max_element(peaks_.begin(), peaks_.end());
    require(largest > kLowest, "cannot sample: every token is banned");
    require(is_finite(largest), "cannot sample: a logit is {}", largest);
    return largest;
  }

  float top_k_cutoff() {
    if (top_k() == 0 || top_k() >= vocab_size_) return kLowest;
    return detail::TopK(scores_, peaks_, top_k()).cutoff(candidates_);
  }

  /// The softmax at the temperature. Scores below `cutoff` come out negligible.
  void to_probabilities(float largest, float cutoff) {
    const double temperature = std::clamp(options_.effective_temperature(), 1e-30, 1e30);
    const auto inverse_temperature = static_cast<float>(1 / temperature);
    for (std::size_t index = 0; index < peaks_.size(); ++index) {
      float* scores = &scores_[index * kBlock];
      replace_below(scores, cutoff, kLowest);
      for (Index i = 0; i < kBlock; ++i) {
        const float exponent = (scores[i] - largest) * inverse_temperature;
        scores[i] = exponent < kLowestExponent ? kLowestExponent : exponent;
      }
      masses_[index] = peaks_[index] >= cutoff ? 1 : 0;
    }
    View<float> row = view_of(scores_.data(), 1, std::ssize(scores_));
    Workspace workspace;  // stays empty, since the softmax works in place
    softmax(row, row, workspace);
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
    for (std::size_t index = 0; index < weights.size(); ++index) {
      if (weights[index] == 0) continue;
      found = index;
      point = offset;
      offset -= weights[index];
      if (offset < 0) break;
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
