#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <string>
#include <system_error>

#include "gyre/core/error.hpp"

namespace gyre::cli {

/// A text file, or standard input for "-", without its byte-order mark. Line ends stay as they are.
inline std::string read_text(const std::filesystem::path& path) {
  std::ifstream file;
  if (path != "-") {
    require(!std::filesystem::is_directory(path), path.string(), " is a folder, not a file");
    file.open(path, std::ios::binary);
    if (!file) fail("cannot open ", path.string(), ": ", std::generic_category().message(errno));
  }
  std::string text(std::istreambuf_iterator<char>(path == "-" ? std::cin : file), {});
  require(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"), path.string(),
          " is UTF-16; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

inline nlohmann::json parse_json(const std::string& text, const std::filesystem::path& origin) {
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string what = error.what();  // "[json.exception.KIND] CAUSE"
    fail(origin.string(), " is not valid JSON:", what.substr(what.find(']') + 1, 200));
  }
}

inline nlohmann::json read_request(const std::filesystem::path& path) {
  nlohmann::json request = parse_json(read_text(path), path);
  require(request.is_object(), path.string(), " must hold a JSON object; it holds a JSON ",
          request.type_name());
  return request;
}

}  // namespace gyre::cli
