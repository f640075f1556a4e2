#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/io/folder.hpp"
#include "gyre/io/json/parse.hpp"
#include "gyre/text/template/limits.hpp"
#include "gyre/text/tokenizer/readers/config_reader.hpp"

namespace gyre::detail {

struct TemplateSource {
  std::string text;
  std::string origin;  // what its errors call it
};

/// The chat templates in a model's folder, and the named tokens that they may use, as transformers finds
/// them.
struct TemplateFiles {
  std::map<std::string, TemplateSource> templates;  // by name: "default", "tool_use"
  Json special_tokens = Json::object();             // {"bos_token": "<s>"}

  static TemplateFiles read(const std::filesystem::path& folder) {
    TemplateFiles files;
    files.read_jinja("default", folder / "chat_template.jinja");
    files.read_jinja("tool_use", folder / "additional_chat_templates" / "tool_use.jinja");

    bool lists_tokens = false;
    with_settings(folder / "tokenizer_config.json", [&](const JsonNode& config, const std::string& name) {
      if (files.templates.empty()) files.read_listed(config["chat_template"], name);
      files.read_special_tokens(config);
      lists_tokens = !config["added_tokens_decoder"].is_absent();
    });
    if (!lists_tokens) {  // the older layout
      with_settings(folder / "special_tokens_map.json",
                    [&](const JsonNode& map, const std::string&) { files.read_special_tokens(map); });
    }
    require(!files.templates.empty(),
            "{}: it has no chat template, in chat_template.jinja or tokenizer_config.json",
            path_text(folder));
    return files;
  }

 private:
  static void with_settings(const std::filesystem::path& path, const auto& use) {
    if (!is_listed(path)) return;
    const Json json = read_settings(path, kTokenizerConfigLimits);
    within(path_text(path), [&] { use(JsonNode(json), path_text(path)); });
  }

  void read_jinja(const std::string& name, const std::filesystem::path& path) {
    if (!is_listed(path)) return;
    std::string text =
        within(path_text(path), [&] { return read_whole_file(path, Index{jinja::kMaxSourceBytes}); });
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);  // an editor's byte order mark
    templates[name] = {std::move(text), path_text(path)};
  }

  /// `entry`: null, a string, or a list of named templates.
  void read_listed(const JsonNode& entry, const std::string& file) {
    if (entry.is_null()) return;
    if (!entry.json().is_array()) {
      templates["default"] = {std::string(entry.text()), file + ": chat_template"};
      return;
    }
    for (const JsonNode& item : entry.items()) {
      const std::string name(item["name"].text());
      if (name == "default" || name == "tool_use")
        templates[name] = {std::string(item["template"].text()), std::format("{}: {}", file, item.path())};
    }
    require(!templates.empty(), "none of its chat templates is named \"default\"");
  }

  void read_special_tokens(const JsonNode& config) {
    constexpr std::size_t kMostTokens = 1000;
    const auto read_token = [&](std::string_view name, const JsonNode& token) {
      require(special_tokens.size() < kMostTokens, "it names more than {} tokens", kMostTokens);
      if (token.is_null()) {
        special_tokens.erase(std::string(name));
      } else {
        special_tokens[std::string(name)] = added_token_entry(token).at("content");
      }
    };
    for (const auto& [key, value] : config.members()) {
      const bool spells_token = value.json().is_string() || value.json().contains("content");
      if (std::ranges::contains(kTokenRoles, key) || (key.ends_with("_token") && spells_token))
        read_token(key, value);
    }
    if (const JsonNode others = config["extra_special_tokens"]; others.json().is_object()) {
      for (const auto& [key, value] : others.members()) read_token(key, value);
    }
  }
};

}  // namespace gyre::detail
