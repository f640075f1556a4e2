#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <utility>

#include "gyre/core/types.hpp"

namespace gyre {

/// A set of tokens, as bits that someone else owns: token t is bit t % 64 of word t / 64.
/// Tokens past the last word are not in it.
struct TokenMask {
  static constexpr std::size_t kWordBits = 64;

  std::span<const std::uint64_t> words;

  [[nodiscard]] bool allows(Token token) const {
    const auto id = static_cast<std::size_t>(token);
    return id / kWordBits < words.size() && (words[id / kWordBits] >> id % kWordBits & 1) != 0;
  }

  /// Sets the logit of every other token to minus infinity.
  void apply(std::span<float> logits) const {
    constexpr float kBanned = std::bit_cast<float>(0xFF80'0000U);  // by its bits, for -ffast-math
    for (std::size_t first = 0; first < logits.size(); first += kWordBits) {
      const std::span block = logits.subspan(first, (std::min)(kWordBits, logits.size() - first));
      const std::uint64_t word = first / kWordBits < words.size() ? words[first / kWordBits] : 0;
      if (word == 0) {
        std::ranges::fill(block, kBanned);
        continue;
      }
      for (std::uint64_t banned = ~word; banned != 0; banned &= banned - 1) {
        const std::size_t bit = to_size(std::countr_zero(banned));
        if (bit < block.size()) block[bit] = kBanned;
      }
    }
  }
};

/// How far one generation has come under a constraint. Until it is finished, some token is always allowed.
/// What a call returns by reference lasts until the next `accept`.
class ConstraintState {
 public:
  virtual ~ConstraintState() = default;

  /// The tokens of text that may come next. Whether a stop token may is for `is_complete` to say.
  [[nodiscard]] virtual TokenMask allowed() = 0;

  /// The tokens of the only text that can come next, to be fed in one pass; often none.
  /// Each must still be accepted.
  [[nodiscard]] virtual std::span<const Token> forced() = 0;

  /// Moves past `token`. If it is not allowed, throws an Error and changes nothing.
  virtual void accept(Token token) = 0;

  /// Whether the text so far fits, so that it may end here.
  [[nodiscard]] virtual bool is_complete() const = 0;

  /// Whether the text is complete and nothing can follow.
  [[nodiscard]] virtual bool is_finished() const = 0;
};

/// What generated text must fit. Immutable, cheap to copy, shared between threads.
/// `ConstraintCompiler` makes one from a JSON Schema, a regular expression or a list of choices.
class Constraint {
 public:
  using Start = std::function<std::unique_ptr<ConstraintState>(bool continues)>;

  /// For a constraint of your own. Several threads may call `start` at once.
  explicit Constraint(Start start) : start_(std::move(start)) {}

  /// The state before the first token. `continues` is as the text will be decoded: if false, the text
  /// stands alone, and some tokenizers take a space off its start.
  [[nodiscard]] std::unique_ptr<ConstraintState> start(bool continues = true) const {
    return start_(continues);
  }

 private:
  Start start_;
};

}  // namespace gyre
