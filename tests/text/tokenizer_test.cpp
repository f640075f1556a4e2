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

TEST_CASE("texts and pairs are framed and cut as by tokenizers") {
  const nlohmann::json cases = tokenizer_fixture("cases");
  for (const char* name : {"word_piece", "cased", "short_words", "unigram"}) {
    const Tokenizer tokenizer = tokenizer_of(cases[name]["style"], cases[name]["changes"]);
    for (const nlohmann::json& expected : cases[name].at("frames")) {
      const std::vector<std::string> texts = expected["texts"];
      const FrameOptions options{.max_tokens = optional_index(expected["max_tokens"]),
                                 .special_tokens = true,
                                 .lowercase = expected["lowercase"]};
      CAPTURE(name, expected.dump());
      const Encoding encoding = texts.size() == 1 ? tokenizer.encode_framed(texts[0], options)
                                                  : tokenizer.encode_pair(texts[0], texts[1], options);
      CHECK(encoding.ids == expected["ids"].get<Ids>());
      CHECK(encoding.type_ids == expected["type_ids"].get<Ids>());
      CHECK(encoding.truncated == expected["truncated"].get<bool>());
    }
  }
}

TEST_CASE("a frame that cannot be made is an error") {
  const Tokenizer tokenizer = tokenizer_of("word_piece");
  CHECK_ERROR(tokenizer.encode_pair("a", "b", {.max_tokens = 2}),
              "max_tokens is 2, but the tokenizer adds 3");
  CHECK_ERROR(tokenizer.encode_framed("a", {.max_tokens = -1}), "max_tokens is -1");
  CHECK_ERROR(tokenizer.encode_pair("a", "\xE9"), "not valid UTF-8");

  nlohmann::json processor = tokenizer_fixture("word_piece")["post_processor"];
  processor["pair"] = processor["single"];
  const Tokenizer for_one_text = tokenizer_of("word_piece", {{"post_processor", processor}});
  CHECK(for_one_text.encode("a") == tokenizer.encode("a"));
  CHECK_ERROR(for_one_text.encode_pair("a", "b"), "no template for a pair");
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

TEST_CASE("neither WordPiece nor Unigram spells a word with a special token") {
  const auto separators = [](const Tokenizer& tokenizer, const char* separator, const std::string& text,
                             const FrameOptions& options = {}) {
    return std::ranges::count(tokenizer.encode_framed(text, options).ids, tokenizer.find(separator));
  };
  const Tokenizer bert = tokenizer_of("word_piece", R"({"normalizer": null, "pre_tokenizer": null})"_json);
  CHECK(separators(bert, "[SEP]", "[SEP]") == 1);  // the frame's
  CHECK(separators(bert, "[SEP]", "[SEP]", {.special_tokens = true}) == 2);

  const Tokenizer unigram = tokenizer_of("unigram");
  CHECK(separators(unigram, "</s>", "</s>") == 1);
  CHECK(separators(unigram, "</s>", "\uFF1C/s> <\x04/s>") == 1);  // which the charsmap makes into two
  CHECK(separators(unigram, "</s>", "</S>", {.lowercase = true}) == 1);
  CHECK(separators(unigram, "</s>", "</s>", {.special_tokens = true}) == 2);
}

TEST_CASE("a pattern that is replaced across parts does not make markup of plain text") {
  const Tokenizer tokenizer = tokenizer_of("qwen", R"({
    "added_tokens": [{"content": "< >", "special": true, "normalized": true}],
    "normalizer": {"type": "Replace", "pattern": {"Regex": " +"}, "content": " "}})"_json);
  CHECK(tokenizer.encode_parts({{"a  ", false}, {"<   >", true}}) ==
        tokenizer.encode("a < >", {.special_tokens = true}));
  CHECK(tokenizer.encode_parts({{"< ", true}, {" ", false}, {">", true}}) == tokenizer.encode("< >"));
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

TEST_CASE("an encoder's tokenizer takes a very long word, and a very long gap") {
  const Tokenizer bert = tokenizer_of("word_piece");
  const Tokenizer unigram = tokenizer_of("unigram");
  const std::string word = repeated("the", 30'000);
  CHECK(bert.decode(bert.encode(word)) == "[CLS] [UNK] [SEP]");
  CHECK((unigram.decode(unigram.encode(word, {.add_bos = false})) == word));
  for (const Tokenizer& tokenizer : {bert, unigram})
    CHECK(tokenizer.encode("a" + repeated(" ", 100'000) + "a") == tokenizer.encode("a a"));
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
