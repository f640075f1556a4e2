#pragma once

#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <set>
#include <string>
#include <string_view>

#include "gyre/io/byte_source.hpp"

namespace gyre {
namespace detail {

/// True of a broken link too, so that opening it can say what is wrong.
inline bool is_listed(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::exists(std::filesystem::symlink_status(path, error));
}

inline bool folder_lists(const std::filesystem::path& folder, std::string_view name) {
  return is_listed(path_in(folder, name));
}

inline bool is_folder(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::is_directory(path, error);
}

/// The names in a folder, in order.
inline std::set<std::string> folder_entries(const std::filesystem::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    names.insert(path_text(entry->path().filename()));
  }
  if (error) fail("{}: it cannot be read ({})", path_text(folder), error.message());
  return names;
}

/// In a repository's folder in Hugging Face's cache: the main branch's snapshot, or the only one.
inline std::filesystem::path current_snapshot(const std::filesystem::path& repository) {
  const std::filesystem::path folder = path_in(repository, "snapshots");
  const std::set<std::string> snapshots = folder_entries(folder);
  std::string revision;
  std::ifstream(path_in(repository, "refs/main")) >> revision;
  for (const std::string& name : snapshots) {
    if (snapshots.size() == 1 || name == revision) return path_in(folder, name);
  }
  fail("{}: none of its {} snapshots is the main one; give its path", path_text(repository),
       snapshots.size());
}

/// What Trainer saves beside a model, and macOS beside any file.
inline bool is_side_file(std::string_view name) {
  for (const char* prefix : {"training_args.", "optimizer.", "scheduler.", "scaler.", "rng_state", "._"}) {
    if (name.starts_with(prefix)) return true;
  }
  return false;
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

/// A folder's weights file or shard index: one with a customary name, else the only one of the best kind.
/// Empty if there is none.
inline std::filesystem::path find_weights(const std::filesystem::path& folder) {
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

}  // namespace detail

/// The folder that holds the config and tokenizer of a model given as `load` takes it.
/// Links are not followed: in Hugging Face's cache they lead away from a file's companions.
inline std::filesystem::path model_folder(const std::filesystem::path& model) {
  if (!detail::is_listed(model)) fail("{}: there is no such file or folder", detail::path_text(model));
  if (!detail::is_folder(model)) return model.has_parent_path() ? model.parent_path() : ".";
  const bool is_cache =
      detail::is_folder(detail::path_in(model, "snapshots")) && !detail::folder_lists(model, "config.json");
  return is_cache ? detail::current_snapshot(model) : model;
}

}  // namespace gyre
