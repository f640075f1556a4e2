#pragma once

#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <format>
#include <fstream>
#include <iostream>
#include <iterator>
#include <optional>
#include <string>
#include <system_error>

#include "gyre/generate/next_iterator.hpp"
#include "input.hpp"
#include "output.hpp"
#include "progress.hpp"

namespace gyre::cli {

inline void add_lines_path(CLI::App& app, std::filesystem::path& path) {
  app.add_option("FILE", path, "UTF-8, a text on each line; - for standard input")->required()->type_name("");
}

/// A range of the lines of a UTF-8 file, or of standard input for "-", read as they are asked for.
class LineReader {
 public:
  explicit LineReader(const std::filesystem::path& path) : name_(input_name(path)) {
    if (path == "-") return;
    require_no_folder(path);
    file_.open(path, std::ios::binary);
    if (!file_) fail("cannot open {}: {}", name_, std::generic_category().message(errno));
    if (std::filesystem::is_regular_file(path))
      size_ = static_cast<std::int64_t>(std::filesystem::file_size(path));
  }

  /// Without its LF or CRLF.
  std::optional<std::string> next() {
    std::istream& in = file_.is_open() ? file_ : std::cin;
    std::string line;
    std::getline(in, line);
    require(!in.bad() && std::ferror(stdin) == 0, "cannot read {}", name_);
    bytes_read_ += std::ssize(line) + 1;
    line = as_utf8(std::move(line), std::format("line {} of {}", count_ + 1, name_));
    if (line.empty() && in.eof()) return std::nullopt;
    if (line.ends_with('\r')) line.pop_back();
    ++count_;
    return line;
  }

  auto begin() { return detail::NextIterator<LineReader, std::string>(*this); }
  static std::default_sentinel_t end() { return {}; }

  void report(ProgressBar& bar) const {
    const std::string note = grouped(count_) + " lines";
    if (size_)
      bar(bytes_read_, *size_, note);
    else
      bar.count(note);
  }

 private:
  std::string name_;
  std::ifstream file_;
  std::optional<std::int64_t> size_;  // unknown for a pipe
  std::int64_t bytes_read_ = 0;
  std::int64_t count_ = 0;
};

}  // namespace gyre::cli
