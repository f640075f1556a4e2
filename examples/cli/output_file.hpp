#pragma once

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <system_error>
#include <utility>

#include "gyre/core/error.hpp"
#include "gyre/io/folder.hpp"
#include "gyre/io/replace_file.hpp"
#include "input.hpp"

namespace gyre::cli {

/// A file that a command writes. It replaces none of the command's inputs, and appears whole or not at all.
class OutputFile {
 public:
  using Path = std::filesystem::path;

  /// Refuses a path that is an input. Make it before the work, so that a refusal costs no time.
  OutputFile(Path path, std::initializer_list<Path> models, const Path& input) : path_(std::move(path)) {
    std::error_code left_to_write;
    if (!std::filesystem::is_regular_file(path_, left_to_write)) return;
    require(!is(input == "-" ? "/dev/stdin" : input), "{} would replace the input, {}", path_.string(),
            input_name(input));
    for (const Path& model : models) {  // an adapter counts as one, and is empty if there is none
      require(model.empty() || !belongs_to(model),
              "{} would replace a file of the model, or one in its folder", path_.string());
    }
    require(!is("/dev/stdout"), "{} is standard output too", path_.string());
  }

  void write(const FileWriter& writer) const {
    detail::writing(path_, [&] {
      const auto status = std::filesystem::status(path_);
      const bool is_stream = exists(status) && !is_regular_file(status);  // a pipe or a device
      is_stream ? detail::fill_file(path_, {}, writer)
                : detail::write_and_rename(behind_links(path_), writer);
    });
  }

 private:
  /// Sees through links, hard and symbolic.
  [[nodiscard]] bool is(const Path& other) const {
    std::error_code absent;
    return std::filesystem::equivalent(path_, other, absent);
  }

  /// Any file in a model's folder may be read, but a picture.
  [[nodiscard]] bool belongs_to(const Path& model) const {
    if (is(model)) return true;
    const Path folder = model_folder(model);
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {  // these may link out of it
      if (entry.path().extension() != ".svg" && is(entry.path())) return true;
    }
    const Path file = std::filesystem::canonical(path_);
    const Path top = std::filesystem::canonical(std::filesystem::is_directory(model) ? model : folder);
    return file.extension() != ".svg" && std::ranges::starts_with(file, top);
  }

  /// Unlike `canonical`, also follows a link to a file that is yet to be made.
  static Path behind_links(Path path) {
    while (std::filesystem::is_symlink(path)) path = path.parent_path() / std::filesystem::read_symlink(path);
    return path;
  }

  Path path_;
};

}  // namespace gyre::cli
