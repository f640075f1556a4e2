#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/io/json/node.hpp"

namespace gyre::detail {

/// Some of transformers' tokenizer classes put steps of their own, built from tokenizer_config.json, in place
/// of those in tokenizer.json. This makes the same changes to the file's JSON.
class ClassSettings {
 public:
  /// Changes nothing.
  ClassSettings() = default;

  explicit ClassSettings(const JsonNode& config) : name_(config["tokenizer_class"].text_or("")) {
    if (name_.ends_with("Fast")) name_.resize(name_.size() - 4);
    const auto read = [&](std::string_view key) {
      return config[key].is_null() ? std::nullopt : std::optional(config[key].flag());
    };
    if (may_be({"LlamaTokenizer"})) legacy_ = read("legacy");
    if (may_be({"LlamaTokenizer", "RobertaTokenizer", "XLMRobertaTokenizer"}))
      add_prefix_space_ = read("add_prefix_space");
    if (!may_be_bert() && name_ != "MPNetTokenizer") return;
    for (const auto& [key, normalizer_key] : kBertKeys) {
      if (const std::optional<bool> flag = read(key)) bert_normalizer_[normalizer_key] = *flag;
    }
  }

  /// `file` is the object in a tokenizer.json.
  void apply(Json& file) const {
    if (JsonNode(file)["normalizer"]["type"].text_or("") == "BertNormalizer") {
      for (const auto& [key, flag] : bert_normalizer_) file["normalizer"][key] = flag;
    }
    if (name_ == "XLMRobertaTokenizer") apply_xlm_roberta(file);
    if (name_ == "RobertaTokenizer") apply_roberta(file);
    if (may_be({"LlamaTokenizer"})) apply_llama(file);
  }

  /// Whether the class builds BERT's own pipeline.
  bool may_be_bert() const {
    return may_be({"BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer", "MobileBertTokenizer"});
  }
  const std::string& name() const { return name_; }

 private:
  static constexpr std::string_view kSpace = "\xE2\x96\x81";  // SentencePiece's, U+2581

  /// A key of the config, and the key of BertNormalizer that it sets.
  static constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kBertKeys{
      {{"do_lower_case", "lowercase"},
       {"strip_accents", "strip_accents"},
       {"tokenize_chinese_chars", "handle_chinese_chars"}}};

  /// Older configs name no class.
  bool may_be(std::initializer_list<std::string_view> names) const {
    return name_.empty() || std::ranges::contains(names, name_);
  }

  static Json metaspace(std::string_view prepend_scheme, bool split) {
    return {
        {"type", "Metaspace"}, {"replacement", kSpace}, {"prepend_scheme", prepend_scheme}, {"split", split}};
  }

  void apply_roberta(Json& file) const {
    if (add_prefix_space_ && JsonNode(file)["pre_tokenizer"]["type"].text_or("") == "ByteLevel")
      file["pre_tokenizer"]["add_prefix_space"] = *add_prefix_space_;
  }

  /// Of the file's normalizers only the charsmap stays, and any white space parts words.
  void apply_xlm_roberta(Json& file) const {
    if (const JsonNode steps = JsonNode(file)["normalizer"]["normalizers"]; !steps.is_null()) {
      Json charsmap;
      for (const JsonNode& step : steps.items()) {
        if (charsmap.is_null() && step["type"].text() == "Precompiled") charsmap = step.json();
      }
      file["normalizer"] = std::move(charsmap);
    }
    const Json spaces = metaspace(add_prefix_space_.value_or(true) ? "always" : "never", /*split=*/true);
    file["pre_tokenizer"] = {{"type", "Sequence"},
                             {"pretokenizers", Json::array({{{"type", "WhitespaceSplit"}}, spaces})}};
    file["decoder"] = spaces;
  }

  /// A file converted from SentencePiece puts a space before each stretch of text between added tokens, by a
  /// normalizer or by Metaspace. Other files are left as they are.
  void apply_llama(Json& file) const {
    const bool adds_space = add_prefix_space_.value_or(true);
    if ((adds_space && legacy_.value_or(true)) || JsonNode(file)["model"]["merges"].is_null()) return;
    const JsonNode normalizers = JsonNode(file)["normalizer"]["normalizers"];
    const JsonNode pre_tokenizer = JsonNode(file)["pre_tokenizer"];
    const bool by_normalizer = pre_tokenizer.is_null() && normalizers.size() == 2 &&
                               normalizers.items()[0]["prepend"].text_or("") == kSpace &&
                               normalizers.items()[1]["content"].text_or("") == kSpace;
    if (!by_normalizer && pre_tokenizer["replacement"].text_or("") != kSpace) return;
    file["normalizer"] = nullptr;
    file["pre_tokenizer"] = metaspace(adds_space ? "first" : "never", /*split=*/false);
    if (adds_space) return;
    const Json spaces = {{"type", "Replace"}, {"pattern", {{"String", kSpace}}}, {"content", " "}};
    file["decoder"] = {{"type", "Sequence"}, {"decoders", Json::array({spaces, {{"type", "ByteFallback"}}})}};
  }

  std::string name_;  // without "Fast"; empty if the config has none
  std::optional<bool> legacy_;
  std::optional<bool> add_prefix_space_;
  std::map<std::string_view, bool> bert_normalizer_;  // by its keys
};

}  // namespace gyre::detail
