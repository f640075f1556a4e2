#pragma once

#include <algorithm>
#include <limits>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/generate/constraint.hpp"

namespace gyre::detail {

/// Takes one generation through a constraint. A constraint's state cannot go back, so after an error the
/// tokens that still stand are replayed.
class ConstraintCursor {
 public:
  ConstraintCursor(Constraint constraint, std::span<const Token> stop_tokens, Index vocab_size)
      : constraint_(std::move(constraint)), vocab_size_(vocab_size) {
    for (const Token token : stop_tokens) {
      if (token >= 0 && token < vocab_size) stops_.push_back({token});
    }
  }

  [[nodiscard]] bool is_finished() { return state().is_finished(); }

  /// Bans what cannot come next. A stop token can exactly where the text is complete.
  void mask(std::span<float> logits) {
    const bool may_stop = state().is_complete();
    for (auto& [token, logit] : stops_) logit = may_stop ? logits[to_size(token)] : kBanned;
    state().allowed().apply(logits);
    for (const auto& [token, logit] : stops_) logits[to_size(token)] = logit;
  }

  void accept(Token token) {
    require(token >= 0 && token < vocab_size_, "the constraint needs the token {}, which the model lacks",
            token);
    state().accept(token);
    accepted_.push_back(token);
  }

  /// Accepts the tokens that have no alternative, and appends them to `tokens` until that holds `most`.
  void take_forced(std::vector<Token>& tokens, Index most) {
    while (std::ssize(tokens) < most && !is_finished()) {
      const std::span<const Token> forced = state().forced();
      if (forced.empty()) return;
      const Index first = std::ssize(tokens);
      tokens.insert(tokens.end(), forced.begin(),
                    forced.begin() + (std::min)(std::ssize(forced), most - first));
      for (const Token token : std::span(tokens).subspan(to_size(first))) accept(token);
    }
  }

  /// Keeps the first `count` tokens accepted.
  void rewind(Index count) {
    accepted_.resize(to_size(count));
    state_.reset();
  }

 private:
  static constexpr float kBanned = std::numeric_limits<float>::lowest();

  struct Stop {
    Token token;
    float logit = 0;  // kept while the mask is applied
  };

  ConstraintState& state() {
    if (!state_) {
      std::unique_ptr<ConstraintState> fresh = constraint_.start();
      for (const Token token : accepted_) fresh->accept(token);
      state_ = std::move(fresh);
    }
    return *state_;
  }

  Constraint constraint_;
  Index vocab_size_;
  std::vector<Stop> stops_;
  std::vector<Token> accepted_;
  std::unique_ptr<ConstraintState> state_;  // after `accepted_`; null: yet to be replayed
};

}  // namespace gyre::detail
