#include "support/catch.hpp"
#include "text/scratch_folder.hpp"
#include "text/tokenizer_cases.hpp"

namespace gyre::test {
namespace {

Tokenizer changed(const std::string& changes) {
  return tokenizer_of("llama3", nlohmann::json::parse(changes));
}

Tokenizer splitting_at(const std::string& pattern) {
  return tokenizer_of(
      "llama3",
      {{"pre_tokenizer", {{"type", "Split"}, {"pattern", {{"Regex", pattern}}}, {"behavior", "Isolated"}}}});
}

TEST_CASE("steps and settings that are not implemented are refused by name") {
  CHECK_ERROR(changed(R"({"model": {"type": "WordLevel"}})"), "WordLevel");
  CHECK_ERROR(changed(R"({"model": {"dropout": 0.1}})"), "model.dropout is 0.1");
  CHECK_ERROR(changed(R"({"model": {"end_of_word_suffix": "</w>"}})"), "end_of_word_suffix");
  CHECK_ERROR(changed(R"({"normalizer": {"type": "Sequence", "normalizers": [{"type": "Nmt"}]}})"),
              R"(normalizer.normalizers[0].type is "Nmt")");
  CHECK_ERROR(changed(R"({"decoder": {"type": "Replace", "pattern": {"Regex": " +"}, "content": " "}})"),
              "Regex");
  CHECK_ERROR(changed(R"({"pre_tokenizer": {"type": "UnicodeScripts"}})"), "UnicodeScripts");
  CHECK_ERROR(changed(R"({"post_processor": {"type": "Other"}})"), "Other");
  CHECK_ERROR(changed(R"({"decoder": {"type": "CTC"}})"), "CTC");
  CHECK_ERROR(changed(R"({"decoder": {"type": "Strip", "content": " ", "start": 1}})"), "Strip");
  CHECK_ERROR(changed(R"({"decoder": null})"), "decoder");
}

TEST_CASE("patterns that PCRE2 would read otherwise than Oniguruma are refused") {
  CHECK_ERROR(splitting_at(R"(\w+)"), R"(\w)");
  CHECK_ERROR(splitting_at("[a[bc]]"), "inside a class");
  CHECK_ERROR(splitting_at(R"([\p{L}&&a])"), "&&");
  CHECK_ERROR(splitting_at(R"(\p{N}{1,3}+)"), "}+");
  CHECK_ERROR(splitting_at("(?m:.)"), "(?m");
  CHECK_ERROR(splitting_at("(a"), "malformed");
}

TEST_CASE("a pattern that backtracks without end gives an error") {
  CHECK_ERROR(splitting_at("(?:a+a+)+[bc]").encode(std::string(60, 'a') + "!b"), "gave up");
}

TEST_CASE("a damaged vocabulary or list of merges is named") {
  const auto model = [](const std::string& vocab, const std::string& merges) {
    return Tokenizer::from_json(R"({"decoder": {"type": "Fuse"}, "model": {"unk_token": "?", "vocab": )" +
                                vocab + R"(, "merges": )" + merges + "}}");
  };
  const std::string ab = R"({"a": 0, "b": 1, "ab": 2})";
  CHECK(model(ab, R"(["#version: 0.2", "a b"])").encode("abb") == std::vector<Token>{2, 1});
  CHECK_ERROR(model(ab, "[]").encode("c"), "unk_token");
  CHECK_ERROR(model(ab, R"(["b a"])"), R"(merge 0 needs "ba")");
  CHECK_ERROR(model(ab, R"(["a b", "ab"])"), "merge 1 is neither");
  CHECK_ERROR(model(ab, R"([["a", "b", "a"]])"), "merge 0 is neither");
  CHECK_ERROR(model(ab, R"([["a", ["b"]]])"), "merge 0 is neither");
  CHECK_ERROR(model(ab, "{}"), "model.merges must be a list");
  CHECK_ERROR(model("[]", "[]"), "model.vocab");
  CHECK_ERROR(model(R"({"a": -1})", "[]"), "model.vocab.a is");
  CHECK_ERROR(model(R"({"a": 4294967296})", "[]"), "model.vocab.a is");
  CHECK_ERROR(model(R"({"a": 2000000000})", "[]"), "2000000000");
  CHECK_ERROR(model(R"({"a": 0, "b": 0})", "[]"), "two tokens have id 0");
  CHECK(model(R"({"a": 0, "a": 1})", "[]").encode("a") == std::vector<Token>{1});
}

TEST_CASE("files past a limit are refused") {
  CHECK_ERROR(Tokenizer::from_json(std::string(100'000, '[')), "nested");
  CHECK_ERROR(changed(R"({"added_tokens": [{"content": ")" + std::string(1025, 'a') + R"("}]})"),
              "1024 bytes");

  const auto normalizer_of = [](std::size_t count, const nlohmann::json& step) {
    return tokenizer_of("llama3",
                        {{"normalizer", {{"type", "Sequence"}, {"normalizers", std::vector(count, step)}}}});
  };
  CHECK_ERROR(normalizer_of(17, {{"type", "NFC"}}), "more than 16 steps");
  const nlohmann::json nothing = {{"type", "Prepend"}, {"prepend", ""}};
  CHECK_ERROR(normalizer_of(2, {{"type", "Sequence"}, {"normalizers", std::vector(9, nothing)}}),
              "more than 16 steps");
  CHECK_ERROR(normalizer_of(8, R"({"type": "Replace", "pattern": {"String": "a"}, "content": "aaaa"})"_json),
              "times as long");
}

TEST_CASE("truncation and padding are ignored") {
  CHECK(changed(R"({"truncation": {"max_length": 2}, "padding": {"strategy": {"Fixed": 9}}})")
            .encode("1 2 3") == changed("{}").encode("1 2 3"));
}

TEST_CASE("a tokenizer loads from a file, a folder, or beside a checkpoint") {
  const ScratchFolder folder;
  CHECK_ERROR(Tokenizer::load(folder.path), "tokenizer.json");
  folder.write("model.pt", "");
  folder.write("tokenizer.json", "\xEF\xBB\xBF" + tokenizer_fixture("qwen").dump(2, ' ', true) + "\r\n");
  for (const char* name : {"tokenizer.json", "", "model.pt"}) {
    CHECK(Tokenizer::load(folder.path / name).encode("the sea") == tokenizer_of("qwen").encode("the sea"));
  }
}

TEST_CASE("a file that is not a tokenizer's JSON names its cause") {
  const ScratchFolder folder;
  const auto load_from = [&](const std::string& bytes) {
    folder.write("tokenizer.json", bytes);
    return Tokenizer::load(folder.path);
  };
  CHECK_ERROR(load_from(""), "tokenizer.json: its JSON is not valid");
  CHECK_ERROR(load_from(R"({"model": {"vocab": {"a)"), "not valid");
  CHECK_ERROR(load_from(std::string("\xFF\xFE{\0}\0", 6)), "save it as UTF-8");
  CHECK_ERROR(load_from("version https://git-lfs.github.com/spec/v1\n"), "Git LFS");
  CHECK_ERROR(load_from("[]"), "must be an object");
}

}  // namespace
}  // namespace gyre::test
