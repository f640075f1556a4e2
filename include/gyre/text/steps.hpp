#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "gyre/text/regex.hpp"

namespace gyre::detail {

/// A stretch of valid UTF-8 on its way to becoming tokens. Never empty.
struct Piece {
  std::string_view text;
  bool opens_input;  // nothing comes before it, not even a special token

  Piece slice(std::size_t begin, std::size_t end) const {
    return {text.substr(begin, end - begin), opens_input && begin == 0};
  }
};

/// A step that changes a piece: it appends the new text to an empty string.
using Rewrite = std::function<void(Piece, std::string&)>;

/// A step that cuts a piece at the matches of a pattern.
struct Split {
  enum class Behavior { isolated, removed, contiguous, merged_with_previous, merged_with_next };

  Regex pattern;
  Behavior behavior = Behavior::isolated;  // what becomes of a match
  bool invert = false;                     // the gaps count as the matches

  template <class Visit>
  void cut(Piece piece, Regex::Scratch& scratch, const Visit& visit) const {
    std::size_t begin = 0;  // [begin, end) is gathered and not yet passed on
    std::size_t end = 0;
    bool was_match = false;
    const auto pass_on = [&] {
      if (begin < end && !(was_match && behavior == Behavior::removed)) visit(piece.slice(begin, end));
      begin = end;
    };
    pattern.for_each_span(piece.text, scratch, [&](std::size_t span_end, bool found) {
      const bool is_match = found != invert;
      if (!joins(was_match, is_match)) pass_on();
      end = span_end;
      was_match = is_match;
    });
    pass_on();
  }

 private:
  bool joins(bool left_is_match, bool right_is_match) const {
    switch (behavior) {
      case Behavior::contiguous:
        return left_is_match == right_is_match;
      case Behavior::merged_with_previous:
        return !left_is_match && right_is_match;
      case Behavior::merged_with_next:
        return left_is_match && !right_is_match;
      default:
        return false;
    }
  }
};

/// A normalizer or a pre-tokenizer.
using Steps = std::vector<std::variant<Rewrite, Split>>;

/// Takes pieces through steps, depth first, so that no list of pieces is ever built. One to a thread.
class StepRunner {
 public:
  explicit StepRunner(const Steps& steps) : steps_(steps), rewritten_(steps.size()) {}

  /// Calls `visit(piece)` for each piece that comes out, in order.
  template <class Visit>
  void run(Piece piece, const Visit& visit, std::size_t step = 0) {
    if (step == steps_.size()) {
      visit(piece);
    } else if (const auto* split = std::get_if<Split>(&steps_[step])) {
      split->cut(piece, scratch_, [&](Piece part) { run(part, visit, step + 1); });
    } else {
      std::string& text = rewritten_[step];
      text.clear();
      std::get<Rewrite>(steps_[step])(piece, text);
      if (!text.empty()) run({text, piece.opens_input}, visit, step + 1);
    }
  }

 private:
  const Steps& steps_;
  std::vector<std::string> rewritten_;  // by step
  Regex::Scratch scratch_;
};

}  // namespace gyre::detail
