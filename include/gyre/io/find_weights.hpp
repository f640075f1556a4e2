#pragma once

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>

#include "gyre/io/config/config_files.hpp"
#include "gyre/io/folder.hpp"

namespace gyre::detail {

/// What Trainer and PEFT save beside a model, and macOS beside any file.
inline bool is_side_file(std::string_view name) {
  const auto prefixes = {"training_args.", "optimizer.",     "scheduler.", "scaler.",
                         "rng_state",      "adapter_model.", "._"};
  return std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

/// The name of the only checkpoint among a folder's entries that has one of these endings, or "".
inline std::string_view only_checkpoint(const std::filesystem::path& folder,
                                        const std::set<std::string>& entries,
                                        std::initializer_list<const char*> endings) {
  SomeNames names;
  std::string_view found;
  for (const std::string_view name : entries) {
    for (const char* ending : endings) {
      if (!name.ends_with(ending) || name == ending || is_side_file(name)) continue;
      if (name.contains("-of-0") && !name.ends_with(".gguf")) {
        fail("{}: it is a shard, and its index is missing; download the .index.json file too",
             path_text(path_in(folder, name)));
      }
      names.add(name);
      found = name;
    }
  }
  if (names.count() > 1)
    fail("{}: it has several checkpoints, {}; give the path of one", path_text(folder), names);
  return found;
}

/// The file that a config's "transformers_weights" names, or an empty path.
inline std::filesystem::path named_weights(const std::filesystem::path& folder, const JsonNode& config) {
  const JsonNode entry = config["transformers_weights"];
  if (entry.is_null()) return {};
  const std::filesystem::path name = path_in({}, entry.text());
  entry.expect(name.has_filename() && !name.has_root_path() && !entry.text().contains('\0') &&
                   !std::ranges::contains(name, std::filesystem::path("..")),
               "a file inside the model's folder");
  return folder / name;
}

/// A folder's weights file or shard index: the one that its config names, which may be missing; else one with
/// a customary name; else the only one of the best kind. Empty if there is none.
inline std::filesystem::path find_weights(const std::filesystem::path& folder, const ConfigKeys& keys) {
  std::filesystem::path named = within(keys.places(), [&] { return named_weights(folder, keys.settings()); });
  if (!named.empty()) return named;
  for (const char* name : {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                           "pytorch_model.bin.index.json", "model.pt"}) {
    if (folder_lists(folder, name)) return path_in(folder, name);
  }
  const std::set<std::string> entries = folder_entries(folder);
  std::string_view name = only_checkpoint(folder, entries, {".safetensors"});
  if (name.empty()) name = only_checkpoint(folder, entries, {".pt", ".pth", ".ckpt", ".bin"});
  if (name.empty()) name = only_checkpoint(folder, entries, {".gguf"});
  return name.empty() ? std::filesystem::path() : path_in(folder, name);
}

}  // namespace gyre::detail
