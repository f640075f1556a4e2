#include <algorithm>
#include <cstdint>
#include <format>
#include <limits>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "constraint/constrained.hpp"
#include "support/allocations.hpp"

namespace gyre::test {
namespace {

/// Runs of letters, punctuation and parts of characters. Many start with a space or a dot, as words do.
std::vector<std::string> random_words(std::size_t count) {
  const std::vector<std::string> pieces{"a", "b", "e",  "n",  "d",    "ab",       "Z",    "1",     "7", " ",
                                        ".", "@", "\"", "\\", "n",    "\n",       "\":",  ",",     "]", "[",
                                        "}", "é", "中", "😀", "\xC3", "\xE4\xB8", "\xA9", "\u2028"};
  std::mt19937 random(3);
  std::set<std::string> words;
  while (words.size() < count) {
    std::string word = std::vector<std::string>{"", "", " ", ".", "\""}[random() % 5];
    const std::size_t among = random() % 2 == 0 ? 6 : pieces.size();
    for (std::size_t length = 1 + random() % 5; length > 0; --length) word += pieces[random() % among];
    if (word.size() > 1) words.insert(word);
  }
  return {words.begin(), words.end()};
}

Tokenizer fixture_tokenizer(const std::string& name) {
  return Tokenizer::load(GYRE_FIXTURES "/tokenizers/" + name + ".json");
}

constexpr std::string_view kRecord =
    R"({"type": "object", "additionalProperties": false, "required": ["name", "age", "mood"],
    "properties": {"name": {"type": "string", "maxLength": 6}, "age": {"type": "integer", "minimum": 18, "maximum": 120},
                   "mood": {"enum": ["glad", "triste à mourir", null]}}})";

void check_record(const std::string& text) {
  CAPTURE(text);
  const auto record = nlohmann::json::parse(text);
  CHECK(record.size() == 3);
  CHECK(detail::code_points(record.at("name").get<std::string>()).size() <= 6);
  CHECK((record.at("age") >= 18 && record.at("age") <= 120));
  CHECK(
      (record.at("mood") == "glad" || record.at("mood") == "triste à mourir" || record.at("mood").is_null()));
}

/// Holds each mask along a random text to the plain reading of each token, byte by byte.
void check_masks(const detail::Grammar& grammar, const detail::TokenTrie& trie, std::mt19937& random) {
  detail::Matcher matcher(grammar);
  detail::MaskBuilder masks(trie, matcher);
  const auto read = [&](Token token) {
    std::optional at = matcher.current();
    for (const char byte : trie.text(token))
      at = at ? matcher.step(*at, detail::byte_of(byte)) : std::nullopt;
    return at;
  };
  std::string text;
  for (int step = 0; step < 8; ++step) {
    std::vector<Token> expected;
    for (Token token = 0; to_size(token) < trie.vocabulary_size(); ++token) {
      const detail::Matcher::Trial trial(matcher);
      if (read(token)) expected.push_back(token);
    }
    CAPTURE(text);
    REQUIRE((tokens_in(masks.build().mask()) == expected));
    if (expected.empty()) return;
    const Token token = expected[random() % expected.size()];
    text += trie.text(token);
    matcher.commit(read(token).value());
  }
}

}  // namespace

TEST_CASE("a mask bans every other logit, also past its end") {
  const std::vector<std::uint64_t> words{0, ~std::uint64_t{4}, 1};
  for (const std::size_t size : {130U, 300U}) {
    std::vector<float> logits(size, 2.F);
    TokenMask{words}.apply(logits);
    for (std::size_t i = 0; i < size; ++i)
      CHECK(logits[i] == (i >= 64 && i <= 128 && i != 66 ? 2.F : -std::numeric_limits<float>::infinity()));
  }
  CHECK_FALSE(TokenMask{words}.allows(-1));
}

TEST_CASE("the shortcuts of a mask change nothing") {
  std::vector<std::string> texts = random_words(1000);
  for (int byte = 0; byte < 256; ++byte) texts.emplace_back(1, static_cast<char>(byte));
  texts.insert(texts.end(), {" ", "ab", "ab"});  // as under byte fallback, tokens may be equal
  const detail::TokenTrie trie(texts);
  std::mt19937 random(4);
  for (const char* rules :
       {R"("minLength": 3, "maxLength": 9)", R"("pattern": "^[a-z]+( [a-z]+)*\\.$")",
        R"("pattern": "end", "maxLength": 12)", R"("pattern": "^\\S+@\\S+\\.\\w{2,4}$", "maxLength": 16)",
        R"("pattern": "^Z.{2,7}$")", R"("format": "email")", R"("pattern": "^[a-z ]{3}[a-z]{0,4}\\d$")",
        R"("anyOf": [{"enum": ["ab", "abe"]}, {"maxLength": 2}])",
        R"("pattern": "^([a-z][a-z])+$", "maxLength": 7)", R"("pattern": "^[^b]+$")"}) {
    CAPTURE(rules);
    const std::string string = std::format(R"({{"type": "string", {}}})", rules);
    for (const std::string& text : {string, std::format(R"({{"type": "object", "minProperties": 1,
        "properties": {{"ab": {{"items": {0}}}}}, "propertyNames": {0}, "additionalProperties": {0}}})",
                                                        string)}) {
      detail::Budget budget;
      detail::Grammar grammar = detail::SchemaCompiler::compile(text, budget);
      grammar.measure(trie.single_bytes(), budget);
      for (int round = 0; round < 4; ++round) check_masks(grammar, trie, random);
    }
  }
}

TEST_CASE("a token may span symbols or split a character, but is never special") {
  const ConstraintCompiler compiler(byte_tokenizer({"\"]]", "\"]]]", "a\xC3", "\xA9\",", "ab"}));
  const Constraint lists = compiler.json_schema(R"({"items": {"items": {"maxLength": 2}}})");
  const auto state = after(lists, "[[\"");
  const std::vector<Token> allowed = tokens_in(state->allowed());
  CHECK(std::vector(std::ranges::lower_bound(allowed, 256), allowed.end()) == std::vector{256, 258, 260});
  for (const Token token : {257, 259, 261, 262, -1})
    CHECK_ERROR(state->accept(token), "does not allow token");
  for (const Token token : {258, 259, int{'"'}, 256}) state->accept(token);
  CHECK(state->is_finished());
  CHECK(tokens_in(state->allowed()).empty());
  CHECK_FALSE(compiler.regex(".*").start()->allowed().allows(261));
}

TEST_CASE("no path needs a byte that the vocabulary lacks") {
  const ConstraintCompiler compiler(byte_tokenizer({}, "q"));
  CHECK(tokens_in(compiler.regex("aq|bc").start()->allowed()) == std::vector<Token>{'b'});
  CHECK_ERROR(compiler.choice({"aq"}), "that this tokenizer can write");
}

TEST_CASE("random tokens make a valid record under every kind of tokenizer") {
  std::mt19937 random(5);
  for (const char* name : {"llama3", "qwen", "byte_fallback"}) {
    const Tokenizer tokenizer = fixture_tokenizer(name);
    const Constraint record = ConstraintCompiler(tokenizer).json_schema(kRecord);
    for (int round = 0; round < 10; ++round) {
      const bool continues = round % 2 == 0;
      check_record(tokenizer.decode(random_tokens(record, random, continues), {.continues = continues}));
    }
  }
}

TEST_CASE("the constraint holds of the text that is left when a decoder strips a space") {
  const Tokenizer tokenizer = fixture_tokenizer("byte_fallback");
  REQUIRE(tokenizer.decode(tokenizer.encode("the", {.add_bos = false}), {.continues = true}) == " the");
  const ConstraintCompiler compiler(tokenizer);
  std::mt19937 random(6);
  for (const std::string text : {"the end", " the end", "  é"}) {
    for (int round = 0; round < 20; ++round) {
      const bool continues = round % 2 == 0;
      CHECK(tokenizer.decode(random_tokens(compiler.choice({text}), random, continues),
                             {.continues = continues}) == text);
    }
  }
}

TEST_CASE("forced tokens are the tokenizer's own, and stop where there is a choice") {
  const Tokenizer tokenizer = fixture_tokenizer("llama3");
  const ConstraintCompiler compiler(tokenizer);
  const auto forced = [&](std::string_view pattern) {
    const auto state = compiler.regex(pattern).start();
    const std::span<const Token> tokens = state->forced();
    return std::vector(tokens.begin(), tokens.end());
  };
  const auto tokens = [&](std::string_view text) { return tokenizer.encode(text, {.add_bos = false}); };
  CHECK(forced("the café is open") == tokens("the café is open"));
  CHECK(forced("the end(!|\\?)") == tokens("the end"));
  CHECK(forced("the end(!)?") == tokens("the end"));
  CHECK(forced("1[éè]") == tokens("1"));
  CHECK(forced("a|b").empty());
  REQUIRE(tokens(" the").size() == 1);
  CHECK(forced("1 [a-z]+") == tokens("1"));  // the space may be the start of " the"
}

TEST_CASE("a mask and a step allocate nothing") {
  const ConstraintCompiler compiler(byte_tokenizer(random_words(1000)));
  const auto state = compiler.json_schema("{}").start();
  CHECK(count_allocations([&] {
          for (const char byte : std::string_view(R"({"a": [1, "two words", {"b": "é"}]})")) {
            if (state->allowed().allows(detail::byte_of(byte))) state->accept(detail::byte_of(byte));
          }
        }) == 0);
  CHECK(state->is_finished());
}

TEST_CASE("threads share a constraint") {
  const Tokenizer tokenizer = fixture_tokenizer("qwen");
  const Constraint record = ConstraintCompiler(tokenizer).json_schema(kRecord);
  const auto generate = [&](std::size_t seed) {
    std::mt19937 random(static_cast<unsigned>(seed));
    return random_tokens(record, random);
  };
  std::vector<std::vector<Token>> results(3);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (std::size_t i = 0; i < results.size(); ++i)
      threads.emplace_back([&, i] { results[i] = generate(i); });
  }
  for (std::size_t i = 0; i < results.size(); ++i) CHECK(results[i] == generate(i));
}

}  // namespace gyre::test
