#include <string>
#include <vector>

#include "support/catch.hpp"
#include "text/scratch_folder.hpp"
#include "text/tokenizer_cases.hpp"

namespace gyre::test {

TEST_CASE("the files beside a tokenizer.json count as in AutoTokenizer") {
  const nlohmann::json cases = tokenizer_fixture("configs");
  for (const auto& [name, golden] : cases.items()) {
    const ScratchFolder folder;
    if (golden.contains("style")) {
      nlohmann::json file = tokenizer_fixture(golden["style"]);
      file.update(golden["changes"]);
      folder.write("tokenizer.json", file.dump());
    }
    for (const auto& [file_name, text] : golden["files"].items()) folder.write(file_name.c_str(), text);
    const Tokenizer tokenizer = Tokenizer::load(folder.path);
    CAPTURE(name);
    CHECK(tokenizer.max_length() == optional_index(golden["max_length"]));
    const std::vector<std::string> texts = golden["texts"];
    const FrameOptions cut{.max_tokens = optional_index(golden["pair_tokens"]), .special_tokens = true};
    CHECK(tokenizer.encode_pair(texts[0], texts[2], cut).ids == golden["pair_ids"].get<std::vector<Token>>());
    for (std::size_t index = 0; index < texts.size(); ++index) {
      const std::string& text = texts[index];
      const std::vector<Token> ids = golden["ids"][index];
      CAPTURE(text);
      CHECK(tokenizer.encode(text, {.special_tokens = true}) == ids);
      CHECK(tokenizer.decode(ids, {.special_tokens = false}) ==
            golden["without_special"][index].get<std::string>());
    }
  }
}

TEST_CASE("legacy: false leaves a byte-level tokenizer alone") {
  const ScratchFolder folder;
  folder.write("tokenizer.json", tokenizer_fixture("qwen").dump());
  folder.write("tokenizer_config.json", R"({"tokenizer_class": "LlamaTokenizerFast", "legacy": false})");
  CHECK(Tokenizer::load(folder.path).encode("the sea") == tokenizer_of("qwen").encode("the sea"));
}

TEST_CASE("a damaged tokenizer_config.json is named, with its key") {
  const ScratchFolder folder;
  folder.write("tokenizer.json", tokenizer_fixture("qwen").dump());
  const auto load_with = [&](const std::string& config) {
    folder.write("tokenizer_config.json", config);
    return Tokenizer::load(folder.path / "tokenizer.json");
  };
  CHECK_ERROR(load_with("{"), "tokenizer_config.json: its JSON is not valid");
  CHECK_ERROR(load_with(R"({"added_tokens_decoder": {"5": {}}})"),
              "added_tokens_decoder.5.content is missing");
  CHECK_ERROR(load_with(R"({"added_tokens_decoder": {"5x": "a"}})"), R"("5x" for an id)");
  CHECK_ERROR(load_with(R"({"eos_token": 2})"), "eos_token must be");
  CHECK_ERROR(load_with(R"({"truncation_side": "both"})"), "truncation_side must be");
  CHECK_ERROR(load_with(R"({"do_lower_case": "yes"})"), "do_lower_case must be");
}

TEST_CASE("a vocab.txt needs no settings, and may have a byte order mark or no last line end") {
  const ScratchFolder folder;
  folder.write("vocab.txt", "\xEF\xBB\xBF[CLS]\r\n[SEP]\r\n[UNK]\r\nun\r\n##do");
  for (const char* name : {"", "vocab.txt"})
    CHECK(Tokenizer::load(folder.path / name).encode("Undo it") == std::vector<Token>{0, 3, 4, 2, 1});

  folder.write("tokenizer.json", tokenizer_fixture("qwen").dump());
  CHECK(Tokenizer::load(folder.path).encode("the sea") == tokenizer_of("qwen").encode("the sea"));
}

TEST_CASE("a vocab.txt that is damaged, or not BERT's, is refused") {
  const ScratchFolder folder;
  const auto load_from = [&](const std::string& bytes) {
    folder.write("vocab.txt", bytes);
    return Tokenizer::load(folder.path);
  };
  CHECK_ERROR(load_from(""), "vocab.txt: it is empty");
  CHECK_ERROR(load_from("[CLS]\ncaf\xE9\n"), "not valid UTF-8 at byte 9");
  CHECK_ERROR(load_from(std::string("\xFF\xFE[\0", 4)), "UTF-16");
  CHECK_ERROR(load_from("[CLS]\n[UNK]\n"), R"(lacks the token "[SEP]")");
  folder.write("tokenizer_config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})");
  CHECK_ERROR(load_from("[CLS]\n[SEP]\n[UNK]\n"), "BertJapaneseTokenizer");
}

}  // namespace gyre::test
