#pragma once

#include <filesystem>
#include <fstream>
#include <random>
#include <string>

namespace gyre::test {

/// An empty folder with a non-ASCII name, removed with what it holds.
struct ScratchFolder {
  std::filesystem::path path = (std::filesystem::temp_directory_path() / u8"gyre-\u00E9\u4E16-") +=
      std::to_string(std::random_device{}());

  ScratchFolder() { std::filesystem::create_directory(path); }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  void write(const char* name, const std::string& bytes) const {
    std::ofstream(path / name, std::ios::binary) << bytes;
  }
};

}  // namespace gyre::test
