#pragma once

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/generate/drafter.hpp"
#include "gyre/generate/next_iterator.hpp"
#include "gyre/generate/sampler.hpp"

namespace gyre {

template <class Scalar>
class Session;

template <class Scalar>
class Batch;

/// Why generation ended; `none` while it can go on. Only text generation has stop strings.
enum class StopReason { none, max_tokens, stop_token, stop_string, context_full };

constexpr std::string_view name_of(StopReason reason) {
  constexpr std::array kNames{"none", "max_tokens", "stop_token", "stop_string", "context_full"};
  return kNames.at(static_cast<std::size_t>(reason));
}

struct GenerateOptions {
  Index max_tokens = 256;
  SamplingOptions sampling = {};
  /// Drawing one of these ends generation; it is neither returned nor fed. If not given, the model's own.
  std::optional<std::vector<Token>> stop_tokens = {};
  /// Checks several tokens in one pass where the text repeats itself. Changes the speed, never the tokens.
  bool drafting = true;
};

/// The tokens that continue a session, computed as they are asked for. Each is in the session by the time it
/// is returned, so a loop over them may break anywhere. The session must outlive this and stay where it is.
template <class Scalar>
class Generation {
 public:
  Generation(Session<Scalar>& session, GenerateOptions options)
      : session_(&session),
        sampler_(session.model().config().vocab_size, std::move(options.sampling), session.length()),
        stop_tokens_(options.stop_tokens.value_or(session.model().config().stop_tokens)),
        max_tokens_(options.max_tokens),
        drafting_(options.drafting) {
    require(max_tokens_ >= 0, "max_tokens must not be negative, not {}", max_tokens_);
    require(session.length() > 0, "there is nothing to continue: feed the session at least one token");
  }
  Generation(Generation&&) noexcept = default;
  Generation& operator=(Generation&&) noexcept = default;

  /// The next token, or nothing once generation has stopped. After an error it may be called again.
  std::optional<Token> next() {
    if (!choose()) return std::nullopt;
    std::span<const Token> draft;
    if (session_->has_guessed(*chosen_)) {
      drafter_.accept();
    } else if (drafting_) {
      draft = drafter_.propose(session_->tokens(), *chosen_, max_tokens_ - count_ - 1);
    }
    session_->advance(*chosen_, draft);
    return hand_over();
  }

  [[nodiscard]] StopReason stop_reason() const { return stop_reason_; }
  [[nodiscard]] Index count() const { return count_; }  // of the tokens returned
  [[nodiscard]] DraftCounts draft_counts() const { return drafter_.counts(); }

  using Iterator = detail::NextIterator<Generation, Token>;
  Iterator begin() { return Iterator(*this); }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

 private:
  friend class Batch<Scalar>;

  /// Draws `chosen_`, unless a draw still waits to be fed. False if generation stops instead.
  bool choose() {
    if (stop_reason_ != StopReason::none) return false;
    if (count_ == max_tokens_) return stop(StopReason::max_tokens);
    if (session_->length() == session_->context_length()) return stop(StopReason::context_full);
    if (!chosen_) chosen_ = sampler_.sample(session_->logits(), session_->tokens());
    const bool is_stop = std::find(stop_tokens_.begin(), stop_tokens_.end(), chosen_) != stop_tokens_.end();
    return is_stop ? stop(StopReason::stop_token) : true;
  }

  bool stop(StopReason reason) {
    stop_reason_ = reason;
    chosen_.reset();
    return false;
  }

  /// The chosen token, once the session holds it.
  std::optional<Token> hand_over() {
    if (chosen_) ++count_;
    return std::exchange(chosen_, std::nullopt);
  }

  Session<Scalar>* session_;
  Sampler sampler_;
  detail::Drafter drafter_;
  std::vector<Token> stop_tokens_;
  Index max_tokens_;
  bool drafting_;
  Index count_ = 0;
  std::optional<Token> chosen_;
  StopReason stop_reason_ = StopReason::none;
};

}  // namespace gyre
