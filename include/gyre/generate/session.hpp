#pragma once

#include <algorithm>
#include <initializer_list>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "gyre/generate/generation.hpp"
#include "gyre/generate/logprobs.hpp"
#include "gyre/generate/sequence.hpp"
#include "gyre/generate/session_link.hpp"
#include "gyre/model/transformer.hpp"

namespace gyre {

/// One sequence on a model: its tokens, their cache, and the logits for what comes next.
/// Sessions on different threads may share a model; one session is for one thread at a time.
/// Whatever is cancelled or throws, a session goes on exactly as if it had been fed just its `tokens()`.
/// Its generations and chats follow it when it is moved.
template <class Scalar>
class Session {
 public:
  explicit Session(Transformer<Scalar> model, const SessionOptions& options = {})
      : sequence_(std::make_shared<Sequence>(std::move(model), options)) {}
  Session(Session&&) noexcept = default;  // `fork` is the way to copy one
  Session& operator=(Session&&) noexcept = default;

  [[nodiscard]] const Transformer<Scalar>& model() const { return sequence()->model(); }
  [[nodiscard]] Index length() const { return sequence()->length(); }
  [[nodiscard]] Index context_length() const { return sequence()->context_length(); }
  /// Valid until the session is next fed, or reserves.
  [[nodiscard]] std::span<const Token> tokens() const { return sequence()->tokens(); }

  /// Appends tokens; bad ids, or more than the context has room for, are refused before any is fed.
  /// `progress` is called after each chunk, the last too. Returns false if it cancelled; the chunks done
  /// stay.
  bool feed(std::span<const Token> tokens, const TokenProgress& progress = {}) {
    return sequence()->feed(tokens, progress);
  }
  void feed(std::initializer_list<Token> tokens) { feed(std::span(tokens.begin(), tokens.size())); }

  /// Appends one token, and in the same pass works ahead through `guesses` at what follows it, as far as the
  /// cache has room. Advancing by a token that was guessed rightly then costs nothing. Wrong guesses leave no
  /// trace.
  void advance(Token token, std::span<const Token> guesses = {}) {
    if (!has_guessed(token)) sequence_->compute_ahead({&token, 1}, guesses);
    sequence_->accept(1);
  }

  /// Whether `token` is already computed as the next one.
  [[nodiscard]] bool has_guessed(Token token) const { return sequence()->has_guessed(token); }

  /// [vocab] scores for the next token, valid until the session changes. Costs a step after a rewind.
  std::span<const Scalar> logits() { return sequence()->logits(); }

  /// The log-probability of each token of `continuation`, given the session's tokens and those before it.
  /// Their sum is that of the whole. The session stays as it is.
  [[nodiscard]] std::vector<double> logprobs(std::span<const Token> continuation) const {
    constexpr std::size_t kGuesses = 47;  // bounds the logits that are held at once
    sequence()->check_fit(continuation);
    Session branch(std::make_shared<Sequence>(*sequence_));
    branch.sequence_->make_room(length() + std::ssize(continuation));
    std::vector<double> result;
    for (std::span<const Token> rest = continuation; !rest.empty();) {
      const Token token = rest.front();
      result.push_back(logprobs_of(branch.logits(), token).chosen.logprob);
      rest = rest.subspan(1);
      if (!rest.empty()) branch.advance(token, rest.first((std::min)(kGuesses, rest.size() - 1)));
    }
    return result;
  }

  [[nodiscard]] Generation<Scalar> generate(GenerateOptions options = {}) & {
    return {*this, std::move(options)};
  }

  /// Keeps the first `length` tokens.
  void rewind(Index length) { sequence()->rewind(length); }

  /// After this, decoding up to a length of `positions` allocates nothing. The first call costs a step.
  void reserve(Index positions) { sequence()->reserve(positions); }

  /// An independent session with the same tokens. It reserves what this one has reserved, if anything.
  [[nodiscard]] Session fork() const {
    Session child(std::make_shared<Sequence>(*sequence()));
    if (sequence_->reserved() > 0) child.reserve(sequence_->reserved());
    return child;
  }

 private:
  friend class detail::SessionLink<Scalar>;
  using Sequence = detail::Sequence<Scalar>;

  explicit Session(std::shared_ptr<Sequence> state) : sequence_(std::move(state)) {}

  [[nodiscard]] const std::shared_ptr<Sequence>& sequence() const {
    require(sequence_ != nullptr, "this session has been moved from");
    return sequence_;
  }

  std::shared_ptr<Sequence> sequence_;  // its only owner: links to it are weak
};

}  // namespace gyre
