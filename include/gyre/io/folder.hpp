#pragma once

#include <filesystem>
#include <fstream>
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
