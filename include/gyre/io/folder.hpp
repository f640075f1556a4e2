#pragma once

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "gyre/io/byte_source.hpp"

namespace gyre {
namespace detail {

/// True of a broken link too, so that opening it can say what is wrong.
inline bool is_listed(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::exists(std::filesystem::symlink_status(path, error));
}

inline bool is_folder(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::is_directory(path, error);
}

/// Sorted.
inline std::vector<std::filesystem::path> folder_entries(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  require(!error, path_text(folder), ": it cannot be read (", error.message(), ")");
  std::sort(entries.begin(), entries.end());
  return entries;
}

/// In a repository's folder in Hugging Face's cache: the main branch's snapshot, or the only one.
inline std::filesystem::path current_snapshot(const std::filesystem::path& repository) {
  const std::vector<std::filesystem::path> snapshots = folder_entries(repository / "snapshots");
  std::string revision;
  std::ifstream(repository / "refs" / "main") >> revision;
  for (const std::filesystem::path& snapshot : snapshots) {
    if (snapshots.size() == 1 || path_text(snapshot.filename()) == revision) return snapshot;
  }
  fail(path_text(repository), ": none of its ", snapshots.size(),
       " snapshots is the main one; give its path");
}

/// What Trainer saves beside a model, and macOS beside any file.
inline bool is_side_file(const std::string& name) {
  constexpr std::array kPrefixes{"training_args.", "optimizer.", "scheduler.", "scaler.", "rng_state", "._"};
  return std::any_of(kPrefixes.begin(), kPrefixes.end(),
                     [&](auto prefix) { return name.starts_with(prefix); });
}

/// A folder's weights file or shard index: one with a customary name, else the only one of the best kind.
inline std::optional<std::filesystem::path> find_weights(const std::filesystem::path& folder) {
  for (const char* name : {"model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
                           "pytorch_model.bin.index.json", "model.pt"}) {
    if (is_listed(folder / name)) return folder / name;
  }
  const std::vector<std::filesystem::path> entries = folder_entries(folder);
  using Endings = std::vector<std::string_view>;
  for (const Endings& kind :
       {Endings{".safetensors"}, Endings{".pt", ".pth", ".ckpt", ".bin"}, Endings{".gguf"}}) {
    std::vector<std::string> names;
    std::optional<std::filesystem::path> found;
    for (const std::filesystem::path& entry : entries) {
      const std::string name = path_text(entry.filename());
      if (std::find(kind.begin(), kind.end(), path_text(entry.extension())) == kind.end()) continue;
      if (is_side_file(name)) continue;
      require(name.find("-of-0") == std::string::npos || name.ends_with(".gguf"), path_text(entry),
              ": it is a shard, and its index is missing; download the .index.json file too");
      names.push_back(name);
      found = entry;
    }
    require(names.size() <= 1, path_text(folder), ": it has several checkpoints, ", some_of(names),
            "; give the path of one");
    if (found) return found;
  }
  return std::nullopt;
}

}  // namespace detail

/// The folder that holds the config and tokenizer of a model given as `load` takes it.
/// Links are not followed: in Hugging Face's cache they lead away from a file's companions.
inline std::filesystem::path model_folder(const std::filesystem::path& model) {
  require(detail::is_listed(model), detail::path_text(model), ": there is no such file or folder");
  if (!detail::is_folder(model)) return model.has_parent_path() ? model.parent_path() : ".";
  const bool is_cache = detail::is_folder(model / "snapshots") && !detail::is_listed(model / "config.json");
  return is_cache ? detail::current_snapshot(model) : model;
}

}  // namespace gyre
