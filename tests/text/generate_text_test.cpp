#include "gyre/text/generate_text.hpp"

#include <array>

#include "gyre/generate/batch.hpp"
#include "support/catch.hpp"
#include "support/failing.hpp"
#include "text/scripted_model.hpp"
#include "text/tokenizer_cases.hpp"

namespace gyre::test {
namespace {

using Pieces = std::vector<std::string>;

/// A session that holds one token and continues a byte at a time.
struct ByteWriter {
  Tokenizer tokenizer = Tokenizer::load(GYRE_DEMO_MODEL);
  Session<float> session = text_session(20);

  ByteWriter() { session.feed({'>'}); }

  TextGeneration<float> write(std::string_view script, Pieces stops = {}, Index max_tokens = 100) {
    GenerateOptions options = saying(tokenizer.encode(script));
    options.max_tokens = max_tokens;
    return generate_text(session, tokenizer, options, std::move(stops));
  }
};

Pieces pieces_of(TextGeneration<float>& text) {
  Pieces pieces;
  for (const std::string& piece : text) pieces.push_back(piece);
  return pieces;
}

TEST_CASE("text is computed as it is asked for, in whole characters") {
  ByteWriter writer;
  auto text = writer.write("a\u20ACz");
  CHECK(writer.session.length() == 1);
  CHECK(text.next() == "a");
  CHECK(writer.session.length() == 2);
  CHECK(text.stop_reason() == StopReason::none);
  CHECK(pieces_of(text) == Pieces{"\u20AC", "z"});
  CHECK(text.text() == "a\u20ACz");
  CHECK(text.tokens().count() == 5);
  CHECK(text.stop_reason() == StopReason::stop_token);
  CHECK_FALSE(text.next());
}

TEST_CASE("a stop string may span tokens, and a false start of one is released") {
  ByteWriter writer;
  auto text = writer.write("xENxEENDmore", {"END", "never"});
  CHECK(pieces_of(text) == Pieces{"x", "ENx", "E"});
  CHECK(text.stop_reason() == StopReason::stop_string);
  CHECK(writer.tokenizer.decode(writer.session.tokens()) == ">xENxEEND");
}

TEST_CASE("the earliest stop string inside one token ends the text") {
  const Tokenizer tokenizer = tokenizer_of("qwen");
  Session session = text_session();
  session.feed({1});
  auto text = generate_text(session, tokenizer, saying(tokenizer.encode("<think>x")), {"k>", "in"});
  CHECK(text.finish() == "<th");
  CHECK(text.tokens().count() == 1);
}

TEST_CASE("what is held back comes out when generation stops for another reason") {
  ByteWriter writer;
  SECTION("the start of a stop string") {
    auto text = writer.write("aEND", {"END"}, 3);
    CHECK(text.finish() == "aEN");
    CHECK(text.stop_reason() == StopReason::max_tokens);
  }
  SECTION("half a character") {
    auto text = writer.write(std::string(18, 'a') + "\u20AC");
    CHECK(text.finish() == std::string(18, 'a') + "\uFFFD");
    CHECK(text.stop_reason() == StopReason::context_full);
  }
}

TEST_CASE("generated text keeps its leading space, and shows no special or padding token") {
  const Tokenizer tokenizer = tokenizer_of("byte_fallback");
  Session session = text_session();
  session.feed(tokenizer.encode("to"));
  std::vector<Token> script = tokenizer.encode("the sea");  // opens with <s>
  script.push_back(510);
  CHECK(generate_text(session, tokenizer, saying(script)).finish() == " the sea");
}

TEST_CASE("whichever allocation fails, resuming gives the whole text") {
  const Tokenizer tokenizer = tokenizer_of("qwen");
  const std::string script =
      "a long false start of the stop, \u20AC<tool_call>a long false start of the stop!";
  const bool in_batch = GENERATE(false, true);
  const auto trial = [&](const auto& starved) {
    Session session = text_session();
    session.feed({1});
    std::array texts{generate_text(session, tokenizer, saying(tokenizer.encode(script)),
                                   {"a long false start of the stop!"})};
    Batch<float> batch;
    std::string seen;
    seen.reserve(script.size());
    const auto read = [&] {
      while (const auto piece = in_batch ? std::move(batch.next(texts)[0]) : texts[0].next()) seen += *piece;
    };
    if (starved(read)) read();
    CHECK(seen == "a long false start of the stop, \u20AC<tool_call>");
    CHECK(texts[0].text() == seen);
  };
  CHECK(fail_each_allocation(trial) > 10);
}

TEST_CASE("texts in a batch each take one token a call, and end on their own") {
  ByteWriter first;
  ByteWriter second;
  second.session = first.session.fork();
  auto stopped = first.write("aENDb", {"END"});
  auto whole = second.write("\u20ACyz");
  std::array<Pieces, 2> pieces;
  Batch<float> batch;
  for (int step = 0; step < 7; ++step) {
    const auto next = batch.next(std::array{&stopped, &whole});
    for (std::size_t i = 0; i < 2; ++i) pieces[i].push_back(next[i].value_or("."));
  }
  CHECK(pieces[0] == Pieces{"a", "", "", ".", ".", ".", "."});
  CHECK(pieces[1] == Pieces{"", "", "\u20AC", "y", "z", ".", "."});
  CHECK(first.session.length() == 5);
}

TEST_CASE("a text that was moved from says so") {
  ByteWriter writer;
  std::array texts{writer.write("ab")};
  auto moved = std::move(texts[0]);
  CHECK_ERROR(texts[0].next(), "moved from");
  CHECK(moved.finish() == "ab");
}

TEST_CASE("bad stop strings are refused") {
  ByteWriter writer;
  CHECK_ERROR(writer.write("a", {""}), "empty");
  CHECK_ERROR(writer.write("a", {"\x82"}), "UTF-8");
}

}  // namespace
}  // namespace gyre::test
