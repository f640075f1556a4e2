#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "gyre/io/config/sentence_modules.hpp"
#include "gyre/io/folder.hpp"
#include "gyre/io/json/node.hpp"
#include "gyre/io/json/parse.hpp"
#include "gyre/io/replace_file.hpp"

// What a saved model takes over from the folder that it came from.

namespace gyre::detail {

inline constexpr std::string_view kModelConfig = "config.json";

/// What belongs to a model besides its config and weights.
inline constexpr auto kCompanions = std::to_array<std::string_view>(
    {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
     "tokenizer.model", "vocab.json", "vocab.txt", "merges.txt", "chat_template.jinja",
     "additional_chat_templates/tool_use.jinja", "generation_config.json"});

/// Those that a folder has. An empty path has none.
inline std::set<std::string> companions_in(const std::filesystem::path& folder) {
  std::set<std::string> names;
  for (const std::string_view name : kCompanions) {
    if (!folder.empty() && folder_lists(folder, name)) names.emplace(name);
  }
  return names;
}

/// The files of sentence-transformers in a folder, those of its stages included.
inline std::set<std::string> sentence_files_in(const std::filesystem::path& folder) {
  if (folder.empty()) return {};
  const std::set<std::string> entries = folder_entries(folder);
  std::set<std::string> names;
  for (const std::string& name : entries) {
    if (name == "modules.json" || (name.contains("sentence_") && name.ends_with(".json"))) names.insert(name);
  }
  with_sentence_modules(folder, [&](const JsonNode& list) {
    for (const JsonNode& module : list.items()) {
      const std::string stage(module["path"].text());
      if (!entries.contains(stage)) continue;
      for (const char* name : {"/config.json", "/model.safetensors", "/pytorch_model.bin"}) {
        if (folder_lists(folder, stage + name)) names.insert(stage + name);
      }
    }
  });
  return names;
}

/// What some files hold, by their names within a folder.
using FileContents = std::map<std::string, std::string>;

inline FileContents read_files(const std::set<std::string>& names, const std::filesystem::path& folder) {
  FileContents files;
  for (const std::string& name : names) {
    const std::filesystem::path path = path_in(folder, name);
    files[name] = within(path_text(path), [&] { return read_whole_file(path, Index{1} << 30); });
  }
  return files;
}

inline void write_text(const std::filesystem::path& path, std::string_view text) {
  replace_file(path, [&](std::ostream& file) { file << text; });
}

inline void write_files(const FileContents& files, const std::filesystem::path& folder) {
  for (const auto& [name, content] : files) {
    const std::filesystem::path path = path_in(folder, name);
    writing(path, [&] { std::filesystem::create_directories(path.parent_path()); });
    write_text(path, content);
  }
}

/// A config's keys, less those that are true only of the files that its weights were read from.
inline Json without_file_keys(Json keys) {
  if (keys.is_null()) return keys;
  for (const char* key : {"tensor_names", "transformers_weights"}) keys.erase(key);
  return keys;
}

inline std::string config_text(const Json& keys) {
  return keys.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace gyre::detail
