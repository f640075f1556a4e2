#include <string>
#include <utility>
#include <vector>

#include "support/catch.hpp"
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
