#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/folder.hpp"
#include "gyre/io/json/parse.hpp"
#include "gyre/text/tokenizer/readers/class_settings.hpp"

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
      read_roles(config);
      read_truncation(config);
      class_ = ClassSettings(config);
    });
    if (lists_tokens) return;
    read("special_tokens_map.json", [&](const JsonNode& map) {
      special_.append_range(special_token_entries(map));
      read_roles(map);
    });
    read("added_tokens.json", [&](const JsonNode& ids) {
      for (const auto& [content, id] : ids.members()) unflagged_[id.integer()] = {{"content", content}};
    });
  }

  /// `file` is the object in a tokenizer.json.
  void apply(Json& file) const {
    add_tokens(file);
    class_.apply(file);
    if (!truncation_direction_.empty()) file["truncation"] = {{"direction", truncation_direction_}};
  }

  const ClassSettings& tokenizer_class() const { return class_; }
  std::optional<Index> max_length() const { return max_length_; }

  /// The spelling of the token with one of `kTokenRoles`.
  std::string_view token_for(std::string_view role, std::string_view fallback) const {
    const auto found = roles_.find(role);
    return found != roles_.end() ? found->second : fallback;
  }

 private:
  static const std::string& content_of(const Json& entry) {
    return entry.at("content").get_ref<const std::string&>();
  }

  void read_roles(const JsonNode& config) {
    for (const std::string_view role : kTokenRoles) {
      if (!config[role].is_null()) roles_[role] = content_of(added_token_entry(config[role]));
    }
  }

  void read_truncation(const JsonNode& config) {
    if (const JsonNode side = config["truncation_side"]; !side.is_null()) {
      side.expect(side.text() == "left" || side.text() == "right", R"("left" or "right")");
      truncation_direction_ = side.text() == "left" ? "Left" : "Right";
    }
    // For no limit, transformers writes 1e30, and some files have Infinity or the largest integer.
    const JsonNode length = config[config["model_max_length"].is_absent() ? "max_len" : "model_max_length"];
    if (length.json().is_number() && length.number() >= 1 && length.number() < INT32_MAX)
      max_length_ = static_cast<Index>(length.number());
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

  std::map<Index, Json> listed_;     // those of "added_tokens_decoder", by id
  std::map<Index, Json> unflagged_;  // those of added_tokens.json, by id
  std::vector<Json> special_;
  std::map<std::string_view, std::string> roles_;
  ClassSettings class_;
  std::string_view truncation_direction_;  // empty: as the file has it
  std::optional<Index> max_length_;
};

}  // namespace gyre::detail
