#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string_view>

#include "gyre/io/byte_source.hpp"

namespace gyre::detail {

/// Counts before parsing, because a parsed value takes up to 50 times the memory of its text.
inline void require_json_within_limits(std::string_view text) {
  Index depth = 0;
  Index values = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"') in_string = !in_string;
    if (letter == '\\') ++at;
    if (in_string) continue;
    const bool opens = letter == '[' || letter == '{';
    if (opens) require(++depth <= kMaxNesting, "its JSON is nested deeper than the limit, ", kMaxNesting);
    if (letter == ']' || letter == '}') --depth;
    if (opens || letter == ',') ++values;
  }
  require(values <= kMaxJsonValues, "its JSON has ", values, " values; the limit is ", kMaxJsonValues);
}

inline nlohmann::json parse_json_object(std::string_view text) {
  require(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"), "it is UTF-16; save it as UTF-8");
  require_json_within_limits(text);
  try {
    nlohmann::json parsed = nlohmann::json::parse(text.data(), text.data() + text.size());
    require(parsed.is_object(), "its JSON must be an object, not ", parsed.type_name());
    return parsed;
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();  // "[json.exception.parse_error.101] parse error at line..."
    fail("its JSON is not valid: ", cause.substr(cause.find(' ') + 1, 240));
  }
}

inline nlohmann::json read_json_object(const std::filesystem::path& path) {
  return within(path_text(path), [&] {
    ByteSource file(path);
    return parse_json_object(file.header(0, file.size(), "its JSON"));
  });
}

}  // namespace gyre::detail
