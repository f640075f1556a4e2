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
    nlohmann::json file = tokenizer_fixture(golden["style"]);
    file.update(golden["changes"]);
    folder.write("tokenizer.json", file.dump());
    for (const auto& [file_name, text] : golden["files"].items()) folder.write(file_name.c_str(), text);
    const Tokenizer tokenizer = Tokenizer::load(folder.path);
    for (std::size_t index = 0; index < golden["texts"].size(); ++index) {
      const std::string text = golden["texts"][index];
      const std::vector<Token> ids = golden["ids"][index];
      CAPTURE(name, text);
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
}

}  // namespace gyre::test
