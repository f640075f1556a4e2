// Any bytes, read as a schema or as a regular expression, either are refused or give a constraint under
// which a random walk meets no dead end, and ends in valid UTF-8 and valid JSON.
// Seed it with schemas, such as those of tests/benchmarks/constraint_cases.py.
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <random>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "constraint/byte_tokenizer.hpp"
#include "gyre/text/constraint/compiler.hpp"

namespace {

void check(bool condition) {
  if (!condition) std::abort();
}

/// The text, if the walk comes to an end.
std::optional<std::string> walk(const gyre::Constraint& constraint, const gyre::Tokenizer& tokenizer,
                                std::minstd_rand& random) {
  const auto state = constraint.start();
  std::string text;
  for (int step = 0; step < 40; ++step) {
    const std::vector<gyre::Token> allowed = gyre::test::tokens_in(state->allowed());
    check(allowed.empty() == state->is_finished());
    for (const gyre::Token token : state->forced() | std::views::take(1))
      check(state->allowed().allows(token));
    if (state->is_complete() && (allowed.empty() || random() % 4 == 0)) return text;
    const bool closes = state->allowed().allows('"') && random() % 4 == 0;  // or few strings would end
    const gyre::Token token = closes ? '"' : allowed[random() % allowed.size()];
    state->accept(token);
    text += tokenizer.token_bytes(token);
  }
  return std::nullopt;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const gyre::Tokenizer tokenizer = gyre::test::byte_tokenizer(
      {"ab", "abc", " a", "\":", "\",\"", "\"}", "]]", "1,", "é", "a\xE4", "\\n", "\\u00"});
  static const gyre::ConstraintCompiler compiler(tokenizer);
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const bool is_schema = input.starts_with('{');
  std::optional<gyre::Constraint> constraint;
  try {
    constraint = is_schema ? compiler.json_schema(input) : compiler.regex(input);
  } catch (const gyre::Error&) {
    return 0;
  }
  std::minstd_rand random(static_cast<unsigned>(size));
  if (const std::optional<std::string> text = walk(*constraint, tokenizer, random)) {
    check(gyre::detail::valid_length(*text) == text->size());
    check(!is_schema || nlohmann::json::accept(*text));
  }
  return 0;
}
