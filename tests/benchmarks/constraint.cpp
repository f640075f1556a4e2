// Answers requests about constraints, one JSON object a line, for constraint.py and for
// tests/reference/schema_suite.py. A request has "schema" (as text) or "regex", and any of:
//   "texts":  whether each fits      "tokens": the time of each mask along them
//   "walks":  that many random texts
#include <algorithm>
#include <bit>
#include <cstdint>
#include <iostream>
#include <optional>
#include <print>
#include <random>
#include <string>
#include <vector>

#include "gyre/text/constraint/compiler.hpp"
#include "timing.hpp"

namespace {

using gyre::benchmark::seconds_of;
using nlohmann::json;

bool fits(const gyre::Constraint& constraint, const std::vector<gyre::Token>& tokens) {
  const auto state = constraint.start();
  for (const gyre::Token token : tokens) {
    if (!state->allowed().allows(token)) return false;
    state->accept(token);
  }
  return state->is_complete();
}

/// Starting the state, and each mask with the accepting of its token.
json time_masks(const gyre::Constraint& constraint, const std::vector<gyre::Token>& tokens) {
  std::unique_ptr<gyre::ConstraintState> state;
  const double start = seconds_of([&] { state = constraint.start(); });
  std::vector<double> masks;
  masks.reserve(tokens.size());
  for (const gyre::Token token : tokens) {
    masks.push_back(seconds_of([&] {
      gyre::require(state->allowed().allows(token), "token {} is masked", token);
      state->accept(token);
    }));
  }
  return {{"start", start}, {"masks", masks}};
}

/// Draws evenly among the allowed tokens and, where the text is complete, its end. Null if it runs too long.
json walk(const gyre::Constraint& constraint, const gyre::Tokenizer& tokenizer, std::mt19937& random) {
  constexpr std::size_t kMostTokens = 4000;
  const auto state = constraint.start();
  std::vector<gyre::Token> tokens;
  while (tokens.size() < kMostTokens) {
    const gyre::TokenMask mask = state->allowed();
    std::vector<gyre::Token> choices;
    for (gyre::Token token = 0; token < tokenizer.size(); ++token) {
      if (mask.allows(token)) choices.push_back(token);
    }
    const std::size_t count = choices.size() + (state->is_complete() ? 1 : 0);
    gyre::require(count > 0, "a dead end after {}", tokenizer.decode(tokens));
    const std::size_t drawn = random() % count;
    if (drawn == choices.size()) return tokenizer.decode(tokens, {.continues = true});
    tokens.push_back(choices[drawn]);
    state->accept(tokens.back());
  }
  return nullptr;
}

json answer(const json& request, const gyre::Tokenizer& tokenizer, const gyre::ConstraintCompiler& compiler) {
  std::optional<gyre::Constraint> compiled;
  json reply;
  try {
    reply["compile"] = seconds_of([&] {
      compiled = request.contains("regex") ? compiler.regex(request["regex"].get<std::string>())
                                           : compiler.json_schema(request.at("schema").get<std::string>());
    });
  } catch (const gyre::Error& error) {
    return {{"refused", error.what()}};
  }
  const gyre::Constraint& constraint = compiled.value();
  for (const std::string& text : request.value("texts", std::vector<std::string>()))
    reply["fits"].push_back(fits(constraint, tokenizer.encode(text, {.add_bos = false})));
  if (request.contains("tokens")) {
    const std::vector<gyre::Token> tokens = request["tokens"];
    reply["cold"] = time_masks(constraint, tokens);
    reply["warm"] = time_masks(constraint, tokens);
  }
  std::mt19937 random(1);
  for (int i = 0; i < request.value("walks", 0); ++i)
    reply["walks"].push_back(walk(constraint, tokenizer, random));
  return reply;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::println(stderr, "usage: {} TOKENIZER.json < REQUESTS", argv[0]);
    return 2;
  }
  const auto tokenizer = gyre::Tokenizer::load(argv[1]);
  std::optional<gyre::ConstraintCompiler> compiler;
  std::cout << json{{"index", seconds_of([&] { compiler.emplace(tokenizer); })}} << std::endl;
  for (std::string line; std::getline(std::cin, line);) {
    const json reply = answer(json::parse(line), tokenizer, compiler.value());
    std::cout << reply.dump(-1, ' ', false, json::error_handler_t::replace) << std::endl;
  }
}
