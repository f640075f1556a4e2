#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/folder.hpp"
#include "gyre/io/json/parse.hpp"

// transformers' AutoTokenizer changes a tokenizer.json by the files beside it. The same changes are made
// here, to the JSON, before a pipeline is read from it.

namespace gyre::detail {

inline constexpr std::array<std::string_view, 7> kTokenRoles{
    "bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"};

/// Some tokenizer_config.json files list many thousands of tokens.
inline constexpr JsonLimits kTokenizerConfigLimits{.bytes = Index{64} << 20, .values = 4'000'000};

/// A token as a config spells it, by its text or as an object, in the form of tokenizer.json's
/// "added_tokens".
inline Json added_token_entry(const JsonNode& token) {
  if (token.json().is_string()) return {{"content", token.text()}};
  Json entry = {{"content", token["content"].text()}};
  for (const char* key : {"special", "normalized", "single_word", "lstrip", "rstrip"}) {
    if (!token[key].is_null()) entry[key] = token[key].flag();
  }
  return entry;
}

/// "bos_token" and its like, then those without a role, in the order in which transformers numbers them.
inline std::vector<Json> special_token_entries(const JsonNode& config) {
  std::vector<Json> entries;
  const auto add = [&](const JsonNode& token) {
    if (token.is_null()) return;
    entries.push_back(added_token_entry(token));
    entries.back()["special"] = true;
  };
  for (const std::string_view role : kTokenRoles) add(config[role]);
  for (const auto& [key, token] : config.members()) {
    if (key.ends_with("_token") && token.json().is_string() && !std::ranges::contains(kTokenRoles, key))
      add(token);
  }
  const JsonNode others = config[config["extra_special_tokens"].size() > 0 ? "extra_special_tokens"
                                                                           : "additional_special_tokens"];
  if (others.json().is_array()) {
    for (const JsonNode& token : others.items()) add(token);
  } else {
    for (const auto& [role, token] : others.members()) add(token);
  }
  return entries;
}

/// The tokens of "added_tokens_decoder", by id.
inline std::map<Index, Json> listed_token_entries(const JsonNode& config) {
  std::map<Index, Json> entries;
  for (const auto& [key, token] : config["added_tokens_decoder"].members()) {
    Index id = 0;
    const auto [stop, error] = std::from_chars(key.data(), key.data() + key.size(), id);
    require(error == std::errc() && stop == key.data() + key.size(), "added_tokens_decoder has {} for an id",
            in_quotes(key));
    entries[id] = added_token_entry(token);
  }
  return entries;
}

/// What a tokenizer_config.json and its older companions add to a tokenizer.json.
class TokenizerConfig {
 public:
  /// Adds nothing.
  TokenizerConfig() = default;

  /// Any of the files may be missing. Errors name the file.
  explicit TokenizerConfig(const std::filesystem::path& folder) {
    const auto read = [&](std::string_view name, const auto& use) {
      if (!folder_lists(folder, name)) return;
      const Json json = read_settings(path_in(folder, name), kTokenizerConfigLimits);
      within(path_text(path_in(folder, name)), [&] { use(JsonNode(json)); });
    };
    bool lists_tokens = false;
    read("tokenizer_config.json", [&](const JsonNode& config) {
      lists_tokens = !config["added_tokens_decoder"].is_absent();
      listed_ = listed_token_entries(config);
      special_ = special_token_entries(config);
      read_prefix(config);
    });
    if (lists_tokens) return;
    read("special_tokens_map.json",
         [&](const JsonNode& map) { special_.append_range(special_token_entries(map)); });
    read("added_tokens.json", [&](const JsonNode& ids) {
      for (const auto& [content, id] : ids.members()) unflagged_[id.integer()] = {{"content", content}};
    });
  }

  /// `file` is the object in a tokenizer.json.
  void apply(Json& file) const {
    add_tokens(file);
    change_prefix(file);
  }

 private:
  static constexpr std::string_view kSpace = "\xE2\x96\x81";  // SentencePiece's, U+2581

  static const std::string& content_of(const Json& entry) {
    return entry.at("content").get_ref<const std::string&>();
  }

  /// Only Llama's class heeds these keys.
  void read_prefix(const JsonNode& config) {
    if (!config["tokenizer_class"].text_or("LlamaTokenizer").starts_with("LlamaTokenizer")) return;
    if (!config["legacy"].flag_or(true)) prepend_scheme_ = "first";
    if (!config["add_prefix_space"].flag_or(true)) prepend_scheme_ = "never";
  }

  /// A later entry of "added_tokens" sets the flags of an earlier one with its content.
  void add_tokens(Json& file) const {
    if (listed_.empty() && unflagged_.empty() && special_.empty()) return;
    std::set<std::string> present;
    if (const JsonNode list = JsonNode(file)["added_tokens"]; !list.is_null()) {
      for (const JsonNode& token : list.items()) present.emplace(token["content"].text());
    }
    std::set<std::string_view> special;
    for (const Json& entry : special_) special.insert(content_of(entry));

    Json& added = file["added_tokens"];
    const auto add = [&](Json entry, bool even_if_present) {
      const bool is_new = present.insert(content_of(entry)).second;
      if (is_new && special.contains(content_of(entry))) entry["special"] = true;
      if (is_new || even_if_present) added.push_back(std::move(entry));
    };
    for (const auto& [id, entry] : listed_) add(entry, true);
    for (const auto& [id, entry] : unflagged_) add(entry, false);
    for (const Json& entry : special_) add(entry, false);
  }

  /// A file converted from SentencePiece puts a space before each stretch of text between added tokens, by a
  /// normalizer or by Metaspace. Other files are left as they are.
  void change_prefix(Json& file) const {
    if (prepend_scheme_.empty()) return;
    const JsonNode normalizers = JsonNode(file)["normalizer"]["normalizers"];
    const JsonNode pre_tokenizer = JsonNode(file)["pre_tokenizer"];
    const bool by_normalizer = pre_tokenizer.is_null() && normalizers.size() == 2 &&
                               normalizers.items()[0]["prepend"].text_or("") == kSpace &&
                               normalizers.items()[1]["content"].text_or("") == kSpace;
    if (!by_normalizer && pre_tokenizer["replacement"].text_or("") != kSpace) return;
    file["normalizer"] = nullptr;
    file["pre_tokenizer"] = {{"type", "Metaspace"},
                             {"replacement", kSpace},
                             {"prepend_scheme", prepend_scheme_},
                             {"split", false}};
    if (prepend_scheme_ != "never") return;
    const Json spaces = {{"type", "Replace"}, {"pattern", {{"String", kSpace}}}, {"content", " "}};
    file["decoder"] = {{"type", "Sequence"}, {"decoders", Json::array({spaces, {{"type", "ByteFallback"}}})}};
  }

  std::map<Index, Json> listed_;     // those of "added_tokens_decoder", by id
  std::map<Index, Json> unflagged_;  // those of added_tokens.json, by id
  std::vector<Json> special_;
  std::string_view prepend_scheme_;  // empty: as the file has it
};

}  // namespace gyre::detail
