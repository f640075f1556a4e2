#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "gyre/generate/constraint_cursor.hpp"
#include "gyre/generate/drafter.hpp"
#include "gyre/generate/generate_options.hpp"
#include "gyre/generate/logprobs.hpp"
#include "gyre/generate/next_iterator.hpp"
#include "gyre/generate/sampler.hpp"
#include "gyre/generate/session_link.hpp"

namespace gyre {

template <class Scalar>
class Batch;

/// The tokens that continue a session, computed as they are asked for. Each is in the session by the time it
/// is returned, so a loop over them may break anywhere.
template <class Scalar>
class Generation {
 public:
  Generation(detail::SessionLink<Scalar> session, GenerateOptions options)
      : session_(std::move(session)),
        sampler_(session_->vocab_size(),
                 with_defaults(std::move(options.sampling), session_->model().config().generation)),
        stop_tokens_(options.stop_tokens.value_or(session_->model().config().stop_tokens)),
        max_tokens_(options.max_tokens),
        drafting_(options.drafting),
        top_logprobs_(options.top_logprobs) {
    require(max_tokens_ >= 0, "max_tokens must not be negative, not {}", max_tokens_);
    require(top_logprobs_.value_or(0) >= 0, "top_logprobs must not be negative, not {}",
            top_logprobs_.value_or(0));
    require(session_->length() > 0, "there is nothing to continue: feed the session at least one token");
    if (options.constraint)
      constraint_.emplace(std::move(*options.constraint), stop_tokens_, session_->vocab_size());
    if (drafting_) session_->reserve_logits(detail::Sequence<Scalar>::kDraftRows);
    chosen_.reserve(1);
  }
  Generation(Generation&&) noexcept = default;
  Generation& operator=(Generation&&) noexcept = default;

  /// The next token, or nothing once generation has stopped. After an error it may be called again.
  std::optional<Token> next() {
    if (!choose()) return std::nullopt;
    const Token token = chosen_.front();
    if (session_->has_guessed(token)) {
      drafter_.accept(token);
    } else {
      compute();
    }
    session_->accept(1);
    revision_ = session_->revision();
    chosen_.erase(chosen_.begin());
    ++count_;
    return token;
  }

  [[nodiscard]] StopReason stop_reason() const { return stop_reason_; }
  [[nodiscard]] Index count() const { return count_; }  // of the tokens returned
  [[nodiscard]] DraftCounts draft_counts() const { return drafter_.counts(); }
  /// One for each token returned, if `top_logprobs` was given. Valid until the next token.
  [[nodiscard]] std::span<const Logprobs> logprobs() const {
    return std::span(logprobs_).first((std::min)(logprobs_.size(), to_size(count_)));
  }

  using Iterator = detail::NextIterator<Generation, Token>;
  Iterator begin() { return Iterator(*this); }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }

 private:
  friend class Batch<Scalar>;

  /// Makes sure that `chosen_` holds the next token. False if generation stops instead.
  bool choose() {
    if (stop_reason_ != StopReason::none) return false;
    const bool is_stale = std::exchange(revision_, session_->revision()) != session_->revision();
    if (is_stale && !chosen_.empty()) forget_chosen();
    try {
      if (chosen_.empty()) stop_reason_ = choose_afresh();
    } catch (...) {
      forget_chosen();
      throw;
    }
    if (chosen_.empty()) return false;
    if (top_logprobs_ && std::ssize(logprobs_) == count_) {
      logprobs_.push_back(logprobs_of(session_->logits(), chosen_.front(), *top_logprobs_));
    }
    return true;
  }

  /// Fills `chosen_`, or says why not.
  StopReason choose_afresh() {
    if (constraint_ && constraint_->is_finished()) return StopReason::complete;
    if (count_ == max_tokens_) return StopReason::max_tokens;
    const Index most = (std::min)(max_tokens_ - count_, session_->context_length() - session_->length());
    if (most == 0) return StopReason::context_full;
    if (constraint_) constraint_->take_forced(chosen_, most);
    if (!chosen_.empty()) return StopReason::none;

    sampler_.seek(session_->length());
    const Token token = sampler_.sample(session_->logits(), session_->tokens(), [&](std::span<float> logits) {
      if (constraint_) constraint_->mask(logits);
    });
    if (std::ranges::contains(stop_tokens_, token)) {
      return constraint_ ? StopReason::complete : StopReason::stop_token;
    }
    chosen_.push_back(token);
    if (constraint_) {
      constraint_->accept(token);
      constraint_->take_forced(chosen_, most);
    }
    return StopReason::none;
  }

  void forget_chosen() {
    chosen_.clear();
    logprobs_.resize(logprobs().size());
    if (constraint_) constraint_->rewind(count_);
  }

  /// Ends the last draft, and gives the chosen tokens that the next pass takes for certain. Only the last
  /// of them gets logits, which is too few if log-probabilities are recorded.
  std::span<const Token> begin_pass() {
    drafter_.end_draft();
    return std::span(chosen_).first(top_logprobs_ ? 1 : chosen_.size());
  }

  /// Computes the chosen tokens ahead, in a pass of this session's own.
  void compute() {
    const std::span<const Token> certain = begin_pass();
    std::span<const Token> guesses = std::span(chosen_).subspan(certain.size());
    if (drafting_ && chosen_.size() == 1) {
      const Index limit = (std::min)(max_tokens_ - count_ - 1, session_->room_for_draft());
      guesses = drafter_.propose(session_->tokens(), chosen_.front(), limit);
    }
    session_->compute_ahead(certain, guesses);
  }

  detail::SessionLink<Scalar> session_;
  Sampler sampler_;
  detail::Drafter drafter_;
  std::optional<detail::ConstraintCursor> constraint_;
  std::vector<Token> stop_tokens_;
  Index max_tokens_;
  bool drafting_;
  std::optional<Index> top_logprobs_;
  std::vector<Token> chosen_;   // not yet returned: one drawn, and any that the constraint forces
  std::uint64_t revision_ = 0;  // of the session that they were chosen for
  Index count_ = 0;
  std::vector<Logprobs> logprobs_;
  StopReason stop_reason_ = StopReason::none;
};

template <class Scalar>
Generation(Session<Scalar>&, GenerateOptions) -> Generation<Scalar>;

}  // namespace gyre
