#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <format>
#include <fstream>
#include <random>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "gyre/io/replace_file.hpp"
#include "gyre/train/data/dataset.hpp"

namespace gyre::detail {

/// The little-endian number of `width` bytes at `index`. One of four or eight has a sign, and one of two may.
inline std::int64_t id_at(const std::string& bytes, Index width, Index index, bool signed_shorts = false) {
  std::int64_t id = 0;
  std::memcpy(&id, bytes.data() + index * width, to_size(width));
  if (signed_shorts) return static_cast<std::int16_t>(id);
  return width == 4 ? static_cast<std::int32_t>(id) : id;
}

inline std::vector<Token> tokens_in(const std::string& bytes, Index width) {
  std::vector<Token> tokens(bytes.size() / to_size(width));
  for (Index i = 0; Token& token : tokens) token = static_cast<Token>(id_at(bytes, width, i++));
  return tokens;
}

/// Tokens in a temporary file, so that data may be larger than memory. All are added before any is read.
class Spool {
 public:
  /// `width`: the bytes that a token takes.
  explicit Spool(Index width) : width_(width) {
    writing("a temporary file", [&] {
      path_ =
          std::filesystem::temp_directory_path() / std::format("gyre-{:08x}.tokens", std::random_device()());
      file_.open(path_,
                 std::ios::in | std::ios::out | std::ios::trunc | std::ios::binary | std::ios::noreplace);
    });
    check();
    remove();  // where an open file can go, not even a kill leaves it behind
  }
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool() {
    file_.close();
    remove();
  }

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] std::uint64_t checksum() const { return checksum_; }

  void add(std::span<const Token> tokens) {
    std::string bytes(tokens.size() * to_size(width_), '\0');
    for (Index i = 0; const Token token : tokens)
      std::memcpy(bytes.data() + width_ * i++, &token, to_size(width_));
    file_.write(bytes.data(), std::ssize(bytes));
    check();
    size_ += std::ssize(tokens);
    checksum_ = checksum_of(tokens, checksum_);
  }

  std::vector<Token> read(Index first, Index count) {
    std::string bytes(to_size(count * width_), '\0');
    file_.seekg(first * width_).read(bytes.data(), std::ssize(bytes));
    check();
    return tokens_in(bytes, width_);
  }

 private:
  void check() const {
    if (!file_) {
      fail("cannot keep the tokens in {}: {}; TMPDIR chooses another folder", path_text(path_.parent_path()),
           std::generic_category().message(errno));
    }
  }

  void remove() const {
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

  Index width_;
  std::filesystem::path path_;
  std::fstream file_;
  Index size_ = 0;
  std::uint64_t checksum_ = checksum_of({});
};

}  // namespace gyre::detail
