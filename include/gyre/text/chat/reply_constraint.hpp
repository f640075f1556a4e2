#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/generate/constraint.hpp"
#include "gyre/text/chat/reply_parser.hpp"
#include "gyre/text/stop_strings.hpp"
#include "gyre/text/tokenizer/tokenizer.hpp"

namespace gyre::detail {

/// Leaves a reply's reasoning free, and holds what follows it to a constraint.
class AfterReasoning : public ConstraintState {
 public:
  AfterReasoning(Constraint constraint, const Tokenizer& tokenizer, Reasoning reasoning)
      : constraint_(std::move(constraint)),
        tokenizer_(tokenizer),
        stage_(reasoning == Reasoning::open ? Stage::reasoning : Stage::opening),
        answer_(constraint_.start(/*continues=*/stage_ == Stage::reasoning)) {
    if (const std::optional<Token> open = tokenizer.find(kThinkOpen)) markup_.push_back(*open);
  }

  TokenMask allowed() override {
    if (stage_ == Stage::reasoning) return allowed_in_reasoning();
    if (stage_ == Stage::answer) return answer_->allowed();
    const std::span<const std::uint64_t> words = answer_->allowed().words;
    words_.assign(words.begin(), words.end());
    for (const Token token : markup_) allow(token, words_);
    return {words_};
  }

  std::span<const Token> forced() override {
    return stage_ == Stage::answer ? answer_->forced() : std::span<const Token>();
  }

  void accept(Token token) override {
    if (stage_ == Stage::reasoning) return reason(token);
    if (stage_ == Stage::answer || !std::ranges::contains(markup_, token)) {
      answer_->accept(token);
      stage_ = Stage::answer;
    } else if (stage_ == Stage::opening) {
      answer_ = constraint_.start(/*continues=*/true);
      stage_ = Stage::reasoning;
    } else {
      add_line_ends(tokenizer_.token_bytes(token).size());
    }
  }

  [[nodiscard]] bool is_complete() const override {
    return stage_ != Stage::reasoning && answer_->is_complete();
  }
  [[nodiscard]] bool is_finished() const override {
    return stage_ != Stage::reasoning && answer_->is_finished();
  }

 private:
  enum class Stage { opening, reasoning, line_ends, answer };
  static constexpr std::size_t kMostLineEnds = 2;  // between the reasoning and the answer

  static void allow(Token token, std::vector<std::uint64_t>& words) {
    const std::size_t word = to_size(token) / TokenMask::kWordBits;
    words.resize((std::max)(words.size(), word + 1));
    words[word] |= std::uint64_t{1} << to_size(token) % TokenMask::kWordBits;
  }

  static bool is_line_ends(std::string_view text) {
    return text.size() <= kMostLineEnds && text.find_first_not_of('\n') == std::string_view::npos;
  }

  /// The reasoning's end, from where it may be the closing tag, if `token` came next.
  [[nodiscard]] std::string tail_with(Token token) const {
    return std::string(kThinkClose.substr(0, matched_)) + tokenizer_.token_bytes(token);
  }

  /// Every token but those that would run through the closing tag into the answer.
  TokenMask allowed_in_reasoning() {
    std::vector<std::uint64_t>& words = reasoning_words_.at(matched_);
    if (!words.empty()) return {words};
    for (Token token = 0; token < tokenizer_.size(); ++token) {
      const std::string tail = tail_with(token);
      const std::size_t close = tail.find(kThinkClose);
      if (tail.size() == matched_) continue;  // an id that the tokenizer lacks
      if (close == std::string::npos || is_line_ends(tail.substr(close + kThinkClose.size())))
        allow(token, words);
      if (matched_ == 0 && is_line_ends(tail)) line_end_tokens_.push_back(token);
    }
    return {words};
  }

  void reason(Token token) {
    require(allowed().allows(token), "the token {} cannot come next in the reasoning", token);
    const std::string tail = tail_with(token);
    if (const std::size_t close = tail.find(kThinkClose); close != std::string::npos) {
      markup_ = line_end_tokens_;
      add_line_ends(tail.size() - close - kThinkClose.size());
    } else {
      matched_ = tail.size() - partial_match(tail, kThinkClose);
    }
  }

  void add_line_ends(std::size_t count) {
    line_ends_ += count;
    stage_ = line_ends_ < kMostLineEnds ? Stage::line_ends : Stage::answer;
  }

  Constraint constraint_;
  Tokenizer tokenizer_;
  Stage stage_;
  std::unique_ptr<ConstraintState> answer_;
  std::vector<Token> markup_;  // what may come before the answer: the opening tag, or later line ends
  std::vector<Token> line_end_tokens_;
  std::size_t matched_ = 0;  // bytes of the closing tag that the reasoning ends with
  std::size_t line_ends_ = 0;
  std::array<std::vector<std::uint64_t>, kThinkClose.size()> reasoning_words_;  // for each `matched_`
  std::vector<std::uint64_t> words_;
};

/// `constraint` for the whole text of a reply that begins with `start`, or else may reason first.
inline Constraint reply_constraint(const Constraint& constraint, const Tokenizer& tokenizer,
                                   Reasoning reasoning, std::string_view start) {
  if (start.empty() && reasoning != Reasoning::none) {
    return Constraint([=](bool /*continues*/) {
      return std::make_unique<AfterReasoning>(constraint, tokenizer, reasoning);
    });
  }
  const std::vector<Token> tokens = tokenizer.encode(start, {.add_bos = false});
  // Not every tokenizer that strips a space has added one: it may be the start's own.
  const bool keeps_space = tokenizer.decode(tokens) != start;
  const auto after_start = [constraint, tokens, keeps_space](bool /*continues*/) {
    std::unique_ptr<ConstraintState> state = constraint.start(/*continues=*/keeps_space);
    for (const Token token : tokens) {
      require(state->allowed().allows(token), "the start of the reply does not fit its constraint");
      state->accept(token);
    }
    return state;
  };
  after_start(false);  // a start that does not fit is refused now
  return Constraint(after_start);
}

}  // namespace gyre::detail
