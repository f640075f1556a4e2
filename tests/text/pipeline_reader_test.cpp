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
  CHECK_ERROR(changed(R"({"normalizer": {"type": "StripAccents"},
                "pre_tokenizer": {"type": "Metaspace", "replacement": "_", "prepend_scheme": "first"}})"),
              R"(pre_tokenizer.prepend_scheme is "first")");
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
  CHECK(model(R"({"a": 0, "b": 0, "a": 1})", "[]").decode({0, 1}) == "ba");
  CHECK_ERROR(model(ab, R"([], "merges": ["a b"])"), R"(the key "merges" twice)");
}

TEST_CASE("a damaged WordPiece or Unigram is named") {
  const auto unigram = [](const std::string& model) {
    return tokenizer_of("unigram", {{"model", nlohmann::json::parse(model)}});
  };
  CHECK_ERROR(unigram(R"({"vocab": {"a": 0}})"), "model.vocab must be a list");
  CHECK_ERROR(unigram(R"({"vocab": [["a", -1], ["b"]]})"), "model.vocab[1] is not a token and its score");
  CHECK_ERROR(unigram(R"({"vocab": [["a", -1]], "unk_id": 1})"), "model.unk_id is 1");
  CHECK_ERROR(unigram(R"({"unk_id": 0, "vocab": [[")" + std::string(1025, 'a') + R"(", -1]]})"),
              "1024 bytes");
  CHECK_ERROR(unigram(R"({"unk_id": null})").encode("\u0416"), "has no unk_id");
  CHECK_ERROR(tokenizer_of("word_piece", R"({"model": {"unk_token": "[?]"}})"_json), "lacks its unk_token");
}

TEST_CASE("a model without a type is known by its keys") {
  const std::string style = GENERATE("qwen", "word_piece", "unigram");
  nlohmann::json file = tokenizer_fixture(style);
  file["model"].erase("type");
  CHECK(Tokenizer::from_json(file.dump()).encode("the rivers") == tokenizer_of(style).encode("the rivers"));
}

TEST_CASE("a damaged post-processor is named") {
  const auto processor = [](const std::string& step) {
    return changed(R"({"post_processor": )" + step + "}");
  };
  CHECK_ERROR(processor(R"({"type": "BertProcessing", "cls": ["a", 1], "sep": [2]})"),
              "post_processor.sep must be");
  CHECK_ERROR(processor(R"({"type": "TemplateProcessing", "single": [{"Sequence": {"id": "B"}}]})"),
              "must place the text A once");
}

TEST_CASE("a damaged charsmap is named") {
  const auto charsmap = [](const std::string& base64) {
    return tokenizer_of("unigram",
                        {{"normalizer", {{"type", "Precompiled"}, {"precompiled_charsmap", base64}}}});
  };
  CHECK_ERROR(charsmap("a b"), "normalizer.precompiled_charsmap: it is not Base64");
  CHECK_ERROR(charsmap("BAA="), "cut short");              // 04 00
  CHECK_ERROR(charsmap("CAAAAAAAAAA="), "cannot have 8");  // 8, and one unit
  CHECK_ERROR(charsmap("BAAAAAAAAAD/"), "not UTF-8");      // 4, one unit, and FF

  // Three units: the root, the node for "a", and its leaf, which points to the first replacement.
  const std::string trie(
      "\x0C\0\0\0"
      "\0\x80\x01\0"
      "a\x0D\0\0"
      "\0\0\0\x80",
      16);
  const auto normalized = [&](const std::string& replacements) {
    std::string text;
    detail::CharsMap(trie + replacements).append("a\u00E9b", text);
    return text;
  };
  CHECK(normalized("xy") == "xy\u00E9b");
  CHECK_ERROR(normalized(""), "a rule has no replacement");
  CHECK_ERROR(normalized(std::string(12, 'x')), "more than 11 times");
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
