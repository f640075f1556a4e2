#include <string>
#include <utility>
#include <vector>

#include "support/catch.hpp"
#include "support/failing.hpp"
#include "text/tokenizer_cases.hpp"

TEST_CASE("the bytes of a text's tokens join to the text") {
  for (const char* style : {"llama3", "qwen", "byte_fallback"}) {
    const gyre::Tokenizer tokenizer = gyre::test::tokenizer_of(style);
    const std::string text = "the caf\u00E9 \U0001F9ED\n<|im_end|>";
    std::string bytes;
    for (const gyre::Token token : tokenizer.encode(text, {.special_tokens = true, .add_bos = false}))
      bytes += tokenizer.token_bytes(token);
    CHECK(bytes == (std::string(style) == "byte_fallback" ? " " + text : text));
    CHECK(tokenizer.token_bytes(static_cast<gyre::Token>(tokenizer.size())).empty());
    CHECK_THROWS_AS(tokenizer.token_bytes(-1), gyre::Error);
  }
}

TEST_CASE("tokens and parts may be given in braces") {
  const gyre::Tokenizer tokenizer = gyre::test::tokenizer_of("qwen");
  CHECK(tokenizer.decode({5, 6}) == tokenizer.decode(std::vector<gyre::Token>{5, 6}));
  CHECK(tokenizer.decode({}).empty());
  CHECK(tokenizer.encode_parts({{"th", true}, {"e end", false}}) == tokenizer.encode("the end"));
}

TEST_CASE("a tokenizer and a decoder keep working after a move") {
  // NOLINTBEGIN(bugprone-use-after-move, performance-move-const-arg)
  gyre::Tokenizer tokenizer = gyre::test::tokenizer_of("qwen");
  gyre::StreamDecoder decoder(tokenizer);
  {
    const gyre::Tokenizer other_tokenizer = std::move(tokenizer);
    const gyre::StreamDecoder other_decoder = std::move(decoder);
  }
  CHECK(decoder.push(tokenizer.encode("a").at(0)) == "a");
  // NOLINTEND(bugprone-use-after-move, performance-move-const-arg)
}

TEST_CASE("a decoder loses nothing when an allocation fails and the call is repeated") {
  const gyre::Tokenizer tokenizer =
      gyre::test::tokenizer_of(GENERATE("llama3", "byte_fallback"),
                               R"({"added_tokens": [{"content": "<one long added token>"}]})"_json);
  const std::string text =
      "\U0001F9ED\U0001F9ED\U0001F9ED\U0001F9ED\U0001F9ED<one long added token>"
      "\U0001F9ED\U0001F9ED\U0001F9ED\U0001F9ED\U0001F9ED";
  const std::vector<gyre::Token> tokens = tokenizer.encode(text, {.add_bos = false});
  std::ptrdiff_t failures = 0;
  for (std::size_t starved_call = 0; starved_call <= tokens.size(); ++starved_call) {
    failures += gyre::test::fail_each_allocation([&](const auto& starved) {
      gyre::StreamDecoder decoder(tokenizer);
      std::string joined;
      for (std::size_t i = 0; i <= tokens.size(); ++i) {
        std::string piece;
        const auto call = [&] { piece = i < tokens.size() ? decoder.push(tokens[i]) : decoder.finish(); };
        if (i != starved_call || starved(call)) call();
        joined += piece;
      }
      CHECK(joined == tokenizer.decode(tokens));
    });
  }
  CHECK(failures > 0);
}
