#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "gyre/io/checkpoint.hpp"
#include "gyre/io/companions.hpp"

namespace gyre::detail {

/// All of a quantized model's folder but its weights, as it comes from the source.
struct ModelDescription {
  Config config;
  Json keys;                       // of config.json; null if none describes the model
  Json generation_keys = nullptr;  // likewise
  FileContents files;

  explicit ModelDescription(const Checkpoint& source)
      : config(source.config()), keys(without_file_keys(source.keys())) {
    std::set<std::string> names = companions_in(source.folder());
    names.merge(sentence_files_in(source.folder()));
    files = read_files(names, source.folder());
    if (keys.is_null()) return;
    files[std::string(kModelConfig)] = config_text(keys);
    if (files.contains("generation_config.json"))
      generation_keys = parse_settings(files.at("generation_config.json"));
  }

  /// Refuses a folder in which saving would change any file but earlier quantized weights, or leave one of
  /// another model.
  void require_may_save(const std::filesystem::path& folder) const {
    require(!folder.empty(), "the folder's name is empty");
    std::filesystem::path existing = std::filesystem::absolute(folder);
    while (!is_listed(existing) && existing.has_relative_path()) existing = existing.parent_path();
    require(is_folder(existing), "{} is not a folder", path_text(existing));
    if (!is_listed(folder)) return;
    const auto refuse = [&](const std::string& name) {
      fail("{} holds {}, which is not this model's; give a new or empty folder", path_text(folder),
           in_quotes(name));
    };
    std::set<std::string> others = folder_entries(folder);
    for (const auto& [name, content] : files) {
      if (folder_lists(folder, name) && read_files({name}, folder).at(name) != content) refuse(name);
      others.erase(name.substr(0, name.find('/')));
    }
    for (const std::string& name : others) {
      if (name != kQuantizedWeights && !name.starts_with('.')) refuse(name);
    }
  }
};

}  // namespace gyre::detail
