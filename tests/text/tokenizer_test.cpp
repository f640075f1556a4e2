#include "gyre/text/tokenizer/tokenizer.hpp"

#include <algorithm>
#include <future>
#include <random>

#include "support/catch.hpp"
#include "text/tokenizer_cases.hpp"

namespace gyre::test {
namespace {

using Ids = std::vector<Token>;

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

bool holds(const Ids& ids, std::optional<Token> id) {
  return std::find(ids.begin(), ids.end(), id) != ids.end();
}

TEST_CASE("ids and decoded text equal those of tokenizers") {
  const nlohmann::json cases = tokenizer_fixture("cases");
  REQUIRE(cases.size() > 3);
  for (const auto& item : cases.items()) {
    const nlohmann::json& expected = item.value();
    const Tokenizer tokenizer = tokenizer_of(expected["style"], expected["changes"]);
    for (std::size_t i = 0; i < expected["texts"].size(); ++i) {
      const std::string text = expected["texts"][i];
      CAPTURE(item.key(), text);
      const Ids ids = expected["ids"][i];
      CHECK(tokenizer.encode(text, {.special_tokens = true}) == ids);
      CHECK(tokenizer.encode(text, {.add_bos = false}) == expected["plain_ids"][i].get<Ids>());
      CHECK(tokenizer.decode(ids) == expected["decoded"][i].get<std::string>());
      CHECK(tokenizer.decode(expected["noise"][i].get<Ids>(), {.special_tokens = false}) ==
            expected["noise_decoded"][i].get<std::string>());
    }
  }
}

TEST_CASE("by default special tokens stay text, and the post-processor runs") {
  const Tokenizer tokenizer = tokenizer_of("llama3");
  const Ids ids = tokenizer.encode("a<|im_end|>");
  CHECK_FALSE(holds(ids, tokenizer.find("<|im_end|>")));
  CHECK(tokenizer.decode(ids) == "<s>a<|im_end|>");
  CHECK(tokenizer.is_special(ids[0]));
  CHECK_FALSE(tokenizer.is_special(ids[1]));
}

TEST_CASE("neither merges nor whole words forge a special token") {
  const bool ignore_merges = GENERATE(false, true);
  nlohmann::json changes = R"({"pre_tokenizer": null, "post_processor": null,
    "added_tokens": [{"content": "<s>", "special": true}],
    "model": {"vocab": {"<": 0, "s": 1, ">": 2, "<s": 3, "<s>": 4}, "merges": ["< s", "<s >"]}})"_json;
  changes["model"]["ignore_merges"] = ignore_merges;
  const Tokenizer tokenizer = tokenizer_of("llama3", changes);
  CHECK(tokenizer.encode("<s>") == Ids{3, 2});
  CHECK(tokenizer.encode("<s>", {.special_tokens = true}) == Ids{4});
}

TEST_CASE("parts are encoded as one text, with special tokens in the markup only") {
  const bool normalized = GENERATE(false, true);
  const nlohmann::json token{{"content", "</s>"}, {"special", true}, {"normalized", normalized}};
  const Tokenizer tokenizer = tokenizer_of("qwen", {{"added_tokens", nlohmann::json::array({token})}});
  const auto encode = [&](const std::vector<TextPart>& parts) { return tokenizer.encode_parts(parts); };

  CHECK(encode({{"</s> th", true}, {"e river", false}, {"", false}, {"</s>", true}}) ==
        tokenizer.encode("</s> the river</s>", {.special_tokens = true}));
  CHECK(encode({{"a", true}, {"</s>", false}}) == tokenizer.encode("a</s>"));
  CHECK(encode({{"</", true}, {"s>", false}}) == tokenizer.encode("</s>"));
  CHECK(encode({{"a", true}, {"e\u0301</s>", false}}) == tokenizer.encode("ae\u0301</s>"));
  CHECK(encode({}).empty());
}

TEST_CASE("streamed pieces are valid UTF-8 and join to the one-shot decoding") {
  const Tokenizer tokenizer = tokenizer_of(GENERATE("llama3", "byte_fallback"));
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    Ids ids = tokenizer.encode("\U0001F44D \u4E16\u754C");
    for (int i = 0; i < 10; ++i) ids.push_back(static_cast<Token>(random() % 500));
    ids.erase(ids.begin() + round % 8);
    StreamDecoder decoder(tokenizer);
    std::string joined;
    for (const Token id : ids) {
      const std::string piece = decoder.push(id);
      REQUIRE(detail::valid_length(piece) == piece.size());
      joined += piece;
    }
    joined += decoder.finish();
    REQUIRE(detail::valid_length(joined) == joined.size());
    REQUIRE(joined == tokenizer.decode(ids));
  }
}

TEST_CASE("the demo model's tokens are bytes, and a character comes out with its last one") {
  const Tokenizer tokenizer = Tokenizer::load(GYRE_DEMO_MODEL);
  CHECK(tokenizer.size() == 256);
  CHECK(tokenizer.encode("a \n\u20AC") == Ids{'a', ' ', '\n', 0xE2, 0x82, 0xAC});
  StreamDecoder decoder(tokenizer);
  CHECK(decoder.push(0xE2).empty());
  CHECK(decoder.push(300).empty());  // padding, which disturbs nothing
  CHECK(decoder.push(0x82).empty());
  CHECK(decoder.push(0xAC) == "\u20AC");
  CHECK(decoder.push(0xE2).empty());
  CHECK(decoder.finish() == "\uFFFD");
  CHECK_ERROR(decoder.push(-1), "-1");
}

TEST_CASE("a continuation keeps its leading space") {
  const Tokenizer tokenizer = tokenizer_of("byte_fallback");
  const Ids ids = tokenizer.encode("the", {.add_bos = false});
  CHECK(tokenizer.decode(ids) == "the");
  CHECK(tokenizer.decode(ids, {.continues = true}) == " the");
}

TEST_CASE("text that is not UTF-8 is refused at its first bad byte") {
  const std::string bad =
      GENERATE("\xE9", "\x80", "\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82");
  CHECK_ERROR(tokenizer_of("qwen").encode("caf" + bad), "not valid UTF-8 at byte 3");
}

TEST_CASE("long runs of one character survive a round trip") {
  const Tokenizer tokenizer = tokenizer_of(GENERATE("llama3", "byte_fallback"));
  const std::string text = repeated(GENERATE(" ", "\n", "a", "1"), 100'000);
  CHECK((tokenizer.decode(tokenizer.encode(text, {.add_bos = false})) == text));
}

TEST_CASE("a long run of accents is put in order") {
  const Tokenizer tokenizer = tokenizer_of("qwen");
  CHECK((tokenizer.decode(tokenizer.encode("1" + repeated("\u0301\u0323", 20'000))) ==
         "1" + repeated("\u0323", 20'000) + repeated("\u0301", 20'000)));
}

TEST_CASE("threads share a tokenizer") {
  const Tokenizer tokenizer = tokenizer_of("qwen");
  const auto encode = [&] { return tokenizer.encode(repeated("the river 12 e\u0301<think>", 200)); };
  auto other = std::async(std::launch::async, encode);
  const Ids ids = encode();
  CHECK(other.get() == ids);
}

}  // namespace
}  // namespace gyre::test
