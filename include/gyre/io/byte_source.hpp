#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "gyre/io/file_stamp.hpp"
#include "gyre/io/limits.hpp"
#include "gyre/io/messages.hpp"

namespace gyre::detail {

/// A file, or bytes in memory, read at any offset by one thread at a time.
/// Its errors leave the name to the caller's `within`.
class ByteSource {
 public:
  explicit ByteSource(std::span<const std::byte> bytes)
      : name_("the checkpoint in memory"), size_(checked_size(std::ssize(bytes))), memory_(bytes) {}

  explicit ByteSource(const std::filesystem::path& path) : name_(path_text(path)), stamp_(path) {
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(path, error);
    if (error) {
      const std::string cause = error.message();
      require(!std::filesystem::is_symlink(path, error), "it is a link to no file{}", kFetchAgain);
      fail("it cannot be read ({})", cause);
    }
    require(size <= kMaxFileSize, "its {} bytes are more than this platform can address", size);
    size_ = static_cast<Index>(size);
    file_.open(path, std::ios::binary);
    require(file_.is_open(), "it cannot be opened; check its permissions");
    require(!starts_with("version https://git-lfs"),
            "it is a Git LFS pointer, not the file itself; run `git lfs pull`");
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Index size() const { return size_; }

  /// Call it after reading: then what was read is of the version that was opened.
  void require_unchanged() const {
    if (stamp_) stamp_->require_unchanged();
  }

  void require_range(Index offset, Index count) const {
    const Index end = checked_size(offset) + checked_size(count);
    require(end <= size_, "it is cut short, with {} bytes of at least {}{}", size_, end, kFetchAgain);
  }

  void read(Index offset, Index count, void* into) {
    require_range(offset, count);
    if (file_.is_open()) {
      file_.seekg(offset).read(static_cast<char*>(into), count);
      if (file_.good()) return;
      require_unchanged();
      fail("reading {} bytes at {} failed", count, offset);
    } else {
      std::copy_n(memory_.data() + offset, count, static_cast<std::byte*>(into));
    }
  }

  /// A part that is parsed whole, which the error for too long a one calls `what`.
  [[nodiscard]] std::string header(Index offset, Index count, std::string_view what,
                                   Index most_bytes = kMaxHeaderBytes) {
    require(count <= most_bytes, "{} has {} bytes; the limit is {}", what, count, most_bytes);
    std::string bytes(to_size(checked_size(count)), '\0');
    read(offset, count, bytes.data());
    return bytes;
  }

  [[nodiscard]] bool starts_with(std::string_view magic) {
    return size_ >= std::ssize(magic) && header(0, std::ssize(magic), "the signature") == magic;
  }

 private:
  std::string name_;
  std::optional<FileStamp> stamp_;
  Index size_ = 0;
  std::span<const std::byte> memory_;
  std::ifstream file_;
};

/// Its errors leave the name to the caller's `within`.
inline std::string read_whole_file(const std::filesystem::path& path, Index most_bytes = kMaxHeaderBytes) {
  ByteSource file(path);
  return file.header(0, file.size(), "it", most_bytes);
}

/// Takes fields off the front of some bytes.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }

  std::string_view bytes(std::uint64_t count) {
    require(count <= rest_.size(), "it is damaged: a field of {} bytes ends early{}", count, kFetchAgain);
    const std::string_view field = rest_.substr(0, static_cast<std::size_t>(count));
    rest_.remove_prefix(field.size());
    return field;
  }

  /// Little-endian and unsigned.
  std::uint64_t number(std::uint64_t width) {
    const std::string_view field = bytes(width);
    std::uint64_t value = 0;
    for (std::size_t byte = field.size(); byte-- > 0;) {
      value = value << 8U | static_cast<unsigned char>(field[byte]);
    }
    return value;
  }

  Index size(std::uint64_t width) { return checked_size(static_cast<Index>(number(width))); }

  std::string_view line() {
    const std::string_view text = bytes((std::min)(rest_.find('\n'), rest_.size()));
    bytes(1);
    return text;
  }

 private:
  std::string_view rest_;
};

}  // namespace gyre::detail
