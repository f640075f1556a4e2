#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/io/byte_source.hpp"

namespace gyre::detail {

/// Calls `visit(position)` for each character of JSON text that is outside its strings.
template <class Visitor>
void for_each_outside_strings(std::string_view text, const Visitor& visit) {
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') in_string = !in_string;
    if (!in_string) visit(at);
    if (text[at] == '\\') ++at;
  }
}

/// Counts before parsing, because a parsed value takes up to 50 times the memory of its text.
inline void require_json_within_limits(std::string_view text) {
  std::vector<Index> items{0};  // of the text, then of each open list or object
  Index values = 0;
  for_each_outside_strings(text, [&](std::size_t at) {
    const bool opens = text[at] == '[' || text[at] == '{';
    if (opens) items.push_back(0);
    if ((text[at] == ']' || text[at] == '}') && items.size() > 1) items.pop_back();
    if (text[at] == ':') ++values;
    if (!opens && text[at] != ',') return;
    require(std::ssize(items) - 1 <= kMaxNesting, "its JSON is nested deeper than the limit, ", kMaxNesting);
    require(++items.back() <= kMaxJsonItems && ++values <= kMaxJsonValues, "its JSON is over the limit of ",
            kMaxJsonValues, " keys and values, or of ", kMaxJsonItems, " in one list or object");
  });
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

/// Python's json.dump writes NaN and Infinity bare. As strings they are an error only under a key that is
/// read.
inline nlohmann::json parse_config(std::string_view text) {
  require(std::ssize(text) <= kMaxConfigBytes, "it has ", text.size(), " bytes; a config's limit is ",
          kMaxConfigBytes);
  std::string json;
  std::size_t copied = 0;
  for_each_outside_strings(text, [&](std::size_t at) {
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (at < copied || !text.substr(at).starts_with(word)) continue;
      json.append(text.substr(copied, at - copied)).append(in_quotes(word));
      copied = at + word.size();
    }
  });
  return parse_json_object(json.append(text.substr(copied)));
}

inline nlohmann::json read_json_file(const std::filesystem::path& path,
                                     nlohmann::json (*parse)(std::string_view)) {
  return within(path_text(path), [&] {
    ByteSource file(path);
    return parse(file.header(0, file.size(), "its JSON"));
  });
}

}  // namespace gyre::detail
