#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "gyre/core/callable_ref.hpp"
#include "gyre/text/tokenizer/steps/chars_map.hpp"
#include "gyre/text/tokenizer/steps/regex.hpp"
#include "gyre/text/tokenizer/unicode.hpp"

namespace gyre::detail {

/// A stretch of valid UTF-8 on its way to becoming tokens. Never empty.
struct Piece {
  std::string_view text;
  bool opens_input;  // nothing comes before it, not even a special token

  Piece slice(std::size_t begin, std::size_t end) const {
    return {text.substr(begin, end - begin), opens_input && begin == 0};
  }
};

/// Appends what it makes of a text to `out`; see conversions.hpp.
using Conversion = void (*)(std::string_view text, std::string& out);

struct Prepend {
  std::string prefix;
  std::string unless = {};     // a start that needs no prefix; empty: there is none
  bool only_at_start = false;  // of the input

  void append(Piece piece, std::string& out) const {
    const bool has_prefix = !unless.empty() && piece.text.starts_with(unless);
    if ((piece.opens_input || !only_at_start) && !has_prefix) out += prefix;
    out += piece.text;
  }
};

struct Replace {
  Regex pattern;
  std::string replacement;

  void append(std::string_view text, Regex::Scratch& scratch, std::string& out) const {
    std::size_t begin = 0;
    pattern.for_each_span(text, scratch, [&](std::size_t end, bool is_match) {
      out += is_match ? replacement : text.substr(begin, end - begin);
      begin = end;
    });
  }
};

/// A step that changes a piece.
struct Rewrite {
  std::variant<Conversion, Prepend, Replace, NormalForm, CharsMap> kind;

  /// Appends the new text to `out`.
  void apply(Piece piece, Regex::Scratch& scratch, std::string& out) const {
    if (const auto* convert = std::get_if<Conversion>(&kind)) return (*convert)(piece.text, out);
    if (const auto* prepend = std::get_if<Prepend>(&kind)) return prepend->append(piece, out);
    if (const auto* replace = std::get_if<Replace>(&kind)) return replace->append(piece.text, scratch, out);
    if (const auto* form = std::get_if<NormalForm>(&kind)) return form->append(piece.text, out);
    std::get<CharsMap>(kind).append(piece.text, out);
  }
};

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

/// The steps of a normalizer, which only rewrites, or of a pre-tokenizer.
using Steps = std::vector<std::variant<Rewrite, Split>>;

/// Takes pieces through steps, depth first, so that no list of pieces is ever built. One to a thread.
class StepRunner {
 public:
  explicit StepRunner(const Steps& steps) : steps_(steps), rewritten_(steps.size()) {}

  /// Calls `visit(piece)` for each piece that comes out, in order.
  void run(Piece piece, CallableRef<void(Piece)> visit, std::size_t index = 0) {
    if (index == steps_.size()) return visit(piece);
    if (const auto* split = std::get_if<Split>(&steps_[index]))
      return split->cut(piece, scratch_, [&](Piece part) { run(part, visit, index + 1); });
    std::string& text = rewritten_[index];
    text.clear();
    text.reserve(piece.text.size());
    std::get<Rewrite>(steps_[index]).apply(piece, scratch_, text);
    if (!text.empty()) run({text, piece.opens_input}, visit, index + 1);
  }

 private:
  const Steps& steps_;
  std::vector<std::string> rewritten_;  // by step
  Regex::Scratch scratch_;
};

}  // namespace gyre::detail
