#pragma once

#include <initializer_list>
#include <memory>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "constraint/byte_tokenizer.hpp"
#include "gyre/text/constraint/compiler.hpp"
#include "support/catch.hpp"

namespace gyre::test {

using Texts = std::initializer_list<std::string_view>;

inline const ConstraintCompiler& byte_compiler() {
  static const ConstraintCompiler compiler(byte_tokenizer());
  return compiler;
}

inline Constraint schema(std::string_view json) { return byte_compiler().json_schema(json); }
inline Constraint regex(std::string_view pattern) { return byte_compiler().regex(pattern); }

/// The state after `text`, a byte at a time; null if a mask forbids one. For a `byte_tokenizer`.
inline std::unique_ptr<ConstraintState> after(const Constraint& constraint, std::string_view text) {
  auto state = constraint.start();
  for (const char byte : text) {
    if (!state->allowed().allows(detail::byte_of(byte))) return nullptr;
    state->accept(detail::byte_of(byte));
  }
  return state;
}

inline bool fits(const Constraint& constraint, std::string_view text) {
  const auto state = after(constraint, text);
  return state && state->is_complete();
}

inline void check_texts(const Constraint& constraint, Texts fitting, Texts others) {
  for (const std::string_view text : fitting) {
    CAPTURE(text);
    CHECK(fits(constraint, text));
  }
  for (const std::string_view text : others) {
    CAPTURE(text);
    CHECK_FALSE(fits(constraint, text));
  }
}

/// Draws evenly among the allowed tokens and, once the text is complete, its end. Takes what is forced.
inline std::vector<Token> random_tokens(const Constraint& constraint, std::mt19937& random,
                                        bool continues = true) {
  const auto state = constraint.start(continues);
  std::vector<Token> tokens;
  while (!state->is_finished()) {
    const std::span<const Token> forced = state->forced();
    const std::vector<Token> choices = forced.empty() ? tokens_in(state->allowed()) : std::vector{forced[0]};
    if (choices.empty()) FAIL("a dead end");
    const std::size_t drawn = random() % (choices.size() + (state->is_complete() ? 1 : 0));
    if (drawn == choices.size()) break;
    state->accept(tokens.emplace_back(choices[drawn]));
  }
  return tokens;
}

}  // namespace gyre::test
