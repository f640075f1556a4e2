#pragma once

#include <cerrno>
#include <filesystem>
#include <format>
#include <fstream>
#include <functional>
#include <ostream>
#include <random>
#include <string_view>
#include <system_error>

#include "gyre/io/messages.hpp"

#ifndef _WIN32
#include <fcntl.h>
#include <unistd.h>
#endif

namespace gyre {

using FileWriter = std::function<void(std::ostream&)>;

namespace detail {

inline constexpr std::string_view kDraftPrefix = ".gyre-";
inline constexpr std::string_view kDraftEnding = ".partial";

inline void fill_file(const std::filesystem::path& path, std::ios::openmode mode, const FileWriter& writer) {
  std::ofstream file(path, std::ios::binary | mode);
  if (file) writer(file);
  if (file) file.close();
  if (!file) throw std::system_error(errno, std::generic_category());
}

/// Waits until a file is on the disk, so that a rename cannot get there before it.
inline void sync_file([[maybe_unused]] const std::filesystem::path& path) {
#ifndef _WIN32
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const int error = file >= 0 && fsync(file) == 0 ? 0 : errno;
  close(file);
  if (error != 0) throw std::system_error(error, std::generic_category());
#endif
}

/// Writes a draft beside `target`, and renames it.
inline void write_and_rename(const std::filesystem::path& target, const FileWriter& writer) {
  const bool existed = std::filesystem::exists(target);
  if (existed)
    fill_file(target, std::ios::app, [](std::ostream&) {});  // a rename would ignore write protection
  const std::filesystem::path draft =
      target.parent_path() / std::format("{}{:08x}{}", kDraftPrefix, std::random_device()(), kDraftEnding);
  try {
    fill_file(draft, std::ios::noreplace, [&](std::ostream& file) {
      if (existed) std::filesystem::permissions(draft, std::filesystem::status(target).permissions());
      writer(file);
    });
    sync_file(draft);
    std::filesystem::rename(draft, target);
  } catch (...) {
    std::error_code ignored;
    std::filesystem::remove(draft, ignored);
    throw;
  }
}

/// Calls `work()`, and turns an error of the system into one that names the file.
template <class Work>
void writing(const std::filesystem::path& path, const Work& work) {
  try {
    work();
  } catch (const std::system_error& error) {
    fail("cannot write {}: {}", path_text(path), error.code().message());
  }
}

}  // namespace detail

/// Writes a file that appears whole or not at all: until then, an earlier one stays as it is.
inline void replace_file(const std::filesystem::path& path, const FileWriter& writer) {
  detail::writing(path, [&] { detail::write_and_rename(path, writer); });
}

}  // namespace gyre
