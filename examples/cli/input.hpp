#pragma once

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <system_error>
#include <utility>

#include "gyre/core/error.hpp"
#include "gyre/text/utf8.hpp"

namespace gyre::cli {

/// What messages call an input.
inline std::string input_name(const std::filesystem::path& path) {
  return path == "-" ? "standard input" : path.string();
}

/// Drops a byte-order mark, and refuses all but UTF-8.
inline std::string as_utf8(std::string text, const std::string& name) {
  detail::require_not_utf16(text, name);
  detail::require_utf8(text, name);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

inline void require_no_folder(const std::filesystem::path& path) {
  require(!path.empty(), "a file's name is empty");
  require(path == "-" || !std::filesystem::is_directory(path), "{} is a folder, not a file", path.string());
}

/// A text file, or standard input for "-". Line ends stay as they are.
inline std::string read_text(const std::filesystem::path& path) {
  require_no_folder(path);
  // C's streams tell a failed read from the end of the input. std::cin does not.
  const auto close = [](std::FILE* file) { return file == stdin ? 0 : std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(
      path == "-" ? stdin : std::fopen(path.string().c_str(), "rb"));
  if (!file) fail("cannot open {}: {}", path.string(), std::generic_category().message(errno));
  std::string text;
  std::array<char, 1 << 14> piece{};
  while (std::feof(file.get()) == 0) {
    const std::size_t count = std::fread(piece.data(), 1, piece.size(), file.get());
    if (std::ferror(file.get()) != 0)
      fail("cannot read {}: {}", input_name(path), std::generic_category().message(errno));
    text.append(piece.data(), count);
  }
  return as_utf8(std::move(text), input_name(path));
}

inline nlohmann::json parse_json(const std::string& text, const std::filesystem::path& origin) {
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string what = error.what();  // "[json.exception.KIND] CAUSE"
    fail("{} is not valid JSON:{}", input_name(origin), what.substr(what.find(']') + 1, 200));
  }
}

inline nlohmann::json read_request(const std::filesystem::path& path) {
  nlohmann::json request = parse_json(read_text(path), path);
  require(request.is_object(), "{} must hold a JSON object; it holds a JSON {}", input_name(path),
          request.type_name());
  return request;
}

}  // namespace gyre::cli
