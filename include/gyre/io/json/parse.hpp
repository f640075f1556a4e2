#pragma once

#include <cstdint>
#include <exception>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/byte_source.hpp"
#include "gyre/io/json/builder.hpp"
#include "gyre/io/json/node.hpp"

namespace gyre::detail {

/// nlohmann_json's SAX interface. True lets the parser go on.
struct JsonEvents {
  JsonBuilder& builder;

  bool null() { return scalar(nullptr); }
  bool boolean(bool value) { return scalar(value); }
  bool number_integer(std::int64_t value) { return scalar(value); }
  bool number_unsigned(std::uint64_t value) { return scalar(value); }
  bool number_float(double value, const std::string& /*spelling*/) { return scalar(value); }
  static bool binary(const Json::binary_t& /*never in text*/) { return false; }

  bool scalar(Json value) {
    builder.add(std::move(value));
    return true;
  }
  bool string(const std::string& text) {
    builder.add_string(text);
    return true;
  }
  bool key(const std::string& text) {
    builder.add_key(text);
    return true;
  }
  bool start_object(std::size_t size) { return start_array(size); }
  bool start_array(std::size_t /*size*/) {
    builder.open();
    return true;
  }
  bool end_object() {
    builder.close_object();
    return true;
  }
  bool end_array() {
    builder.close_list();
    return true;
  }
  static bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                          const std::exception& error) {
    const std::string_view cause = error.what();  // "[json.exception.parse_error.101] parse error at line..."
    fail("its JSON is not valid: {}", cause.substr(cause.find(' ') + 1, 240));
  }
};

inline void require_json_size(Index bytes, const JsonLimits& limits) {
  require(bytes <= limits.bytes, "its JSON has {} bytes; the limit is {}", bytes, limits.bytes);
}

/// Any JSON value, in UTF-8 with or without a byte order mark.
inline Json parse_json(std::string_view text, const JsonLimits& limits = {},
                       std::vector<JsonSink> sinks = {}) {
  require_json_size(std::ssize(text), limits);
  require(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"), "it is UTF-16; save it as UTF-8");
  JsonBuilder builder(limits, std::move(sinks));
  JsonEvents events{builder};
  Json::sax_parse(text, &events);
  return builder.finish();
}

inline Json parse_json_object(std::string_view text, const JsonLimits& limits = {},
                              std::vector<JsonSink> sinks = {}) {
  Json json = parse_json(text, limits, std::move(sinks));
  require(json.is_object(), "its JSON must be an object, not {}", JsonNode(json).shown());
  return json;
}

/// Python's json.dump writes NaN and Infinity bare, which is not JSON. This puts them in quotes.
inline std::string quote_non_finite(std::string_view text) {
  std::string json;
  bool in_string = false;
  while (!text.empty()) {
    std::string_view next = text.substr(0, text[0] == '\\' ? 2 : 1);
    std::string_view quote;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (in_string || !text.starts_with(word)) continue;
      next = word;
      quote = "\"";
    }
    if (next == "\"") in_string = !in_string;
    json.append(quote).append(next).append(quote);
    text.remove_prefix(next.size());
  }
  return json;
}

/// An object of settings as Python writes one. A NaN or an Infinity becomes a string, and so is an error only
/// under a key that is read.
inline Json parse_settings(std::string_view text, JsonLimits limits = {}) {
  require_json_size(std::ssize(text), limits);
  const std::string json = quote_non_finite(text);
  limits.bytes += std::ssize(json) - std::ssize(text);
  return parse_json_object(json, limits);
}

/// Its errors name the file.
inline Json read_settings(const std::filesystem::path& path, const JsonLimits& limits = {}) {
  return within(path_text(path), [&] { return parse_settings(read_whole_file(path, limits.bytes), limits); });
}

}  // namespace gyre::detail
