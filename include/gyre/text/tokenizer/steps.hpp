#pragma once

#include <array>
#include <string>
#include <string_view>

#include "gyre/core/callable_ref.hpp"
#include "gyre/text/tokenizer/byte_alphabet.hpp"
#include "gyre/text/tokenizer/regex.hpp"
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

/// A step that changes a piece.
struct Rewrite {
  enum class Kind { normalize, replace, prepend, spell_bytes };

  Kind kind = Kind::spell_bytes;
  std::string from = {};       // what is replaced; a start that needs no prefix
  std::string to = {};         // the replacement, or the prefix
  bool only_at_start = false;  // of the input, the prefix is due
  NormalForm form = {};

  /// Appends the new text to `out`.
  void apply(Piece piece, std::string& out) const {
    if (kind == Kind::normalize) return form.append(piece.text, out);
    if (kind == Kind::replace) return append_replacing(piece.text, from, to, out);
    if (kind == Kind::spell_bytes) return kByteAlphabet.spell(piece.text, out);
    if ((piece.opens_input || !only_at_start) && (from.empty() || !piece.text.starts_with(from))) out += to;
    out += piece.text;
  }
};

/// A step that cuts a piece at the matches of a pattern.
struct Split {
  enum class Behavior { isolated, removed, contiguous, merged_with_previous, merged_with_next };

  Regex pattern = {};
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

/// The steps of a normalizer or a pre-tokenizer.
struct Steps {
  static constexpr std::size_t kMaxListed = 16;         // in the file
  static constexpr std::size_t kMost = 3 * kMaxListed;  // ByteLevel and Metaspace each stand for three

  struct Step {
    bool splits = false;
    Split split;
    Rewrite rewrite;
  };

  Step& add() {
    require(count < kMost, "a stage has more than {} steps", kMaxListed);
    return list[count++];
  }

  std::array<Step, kMost> list;
  std::size_t count = 0;
};

/// Takes pieces through steps, depth first, so that no list of pieces is ever built. One to a thread.
class StepRunner {
 public:
  explicit StepRunner(const Steps& steps) : steps_(steps) {}

  /// Calls `visit(piece)` for each piece that comes out, in order.
  void run(Piece piece, CallableRef<void(Piece)> visit, std::size_t index = 0) {
    if (index == steps_.count) return visit(piece);
    const Steps::Step& step = steps_.list[index];
    if (step.splits) return step.split.cut(piece, scratch_, [&](Piece part) { run(part, visit, index + 1); });
    std::string& text = rewritten_[index];
    text.clear();
    step.rewrite.apply(piece, text);
    if (!text.empty()) run({text, piece.opens_input}, visit, index + 1);
  }

 private:
  const Steps& steps_;
  std::array<std::string, Steps::kMost> rewritten_;  // by step
  Regex::Scratch scratch_;
};

}  // namespace gyre::detail
