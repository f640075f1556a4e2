#pragma once

#include <cstdint>
#include <filesystem>
#include <system_error>

#include "gyre/io/messages.hpp"

namespace gyre::detail {

/// A file's size and time of last writing, taken before it is read. If both still hold afterwards, all that
/// was read is of one version.
class FileStamp {
 public:
  explicit FileStamp(const std::filesystem::path& path) {
    std::error_code error;
    path_ = std::filesystem::absolute(path, error);  // the host may change its working folder
    state_ = current_state();
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Leaves the name to the caller's `within`.
  void require_unchanged() const {
    require(current_state() == state_,
            "it was changed after the checkpoint was opened; load it again once it is written");
  }

 private:
  struct State {
    std::uintmax_t size = 0;
    std::filesystem::file_time_type written;
    bool operator==(const State&) const = default;
  };

  /// Of a missing file, values that no file has.
  [[nodiscard]] State current_state() const {
    std::error_code error;
    return {std::filesystem::file_size(path_, error), std::filesystem::last_write_time(path_, error)};
  }

  std::filesystem::path path_;
  State state_;
};

}  // namespace gyre::detail
