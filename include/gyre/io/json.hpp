#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "gyre/io/byte_source.hpp"
#include "gyre/io/json_document.hpp"

namespace gyre::detail {

/// Hears the events of nlohmann_json's parser. True lets it go on.
struct JsonListener {
  JsonDocument& document;

  bool null() { return add(JsonKind::null); }
  bool boolean(bool value) { return add(JsonKind::boolean, value ? 1 : 0); }
  bool number_integer(std::int64_t value) { return add(JsonKind::number, static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) { return add(JsonKind::number, static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*spelling*/) { return add(JsonKind::number, value); }
  bool string(const std::string& text) { return add(JsonKind::string, 0, text); }
  bool binary(const nlohmann::json::binary_t& /*never in text*/) { return false; }
  bool start_array(std::size_t /*size*/) { return add(JsonKind::list); }
  bool start_object(std::size_t /*size*/) { return add(JsonKind::object); }
  bool end_array() { return end_object(); }
  bool end_object() {
    document.close();
    return true;
  }
  bool key(const std::string& text) {
    document.add_key(text);
    return true;
  }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const std::exception& error) {
    const std::string_view cause = error.what();  // "[json.exception.parse_error.101] parse error at line..."
    fail("its JSON is not valid: {}", cause.substr(cause.find(' ') + 1, 240));
  }

  bool add(JsonKind kind, double number = 0, std::string_view text = {}) {
    document.add(kind, number, text);
    return true;
  }
};

inline JsonDocument parse_json_object(std::string_view text, Index most_values = kMaxJsonValues) {
  require(!text.starts_with("\xFF\xFE") && !text.starts_with("\xFE\xFF"), "it is UTF-16; save it as UTF-8");
  JsonDocument document(std::ssize(text), most_values);  // no escape is shorter than what it stands for
  JsonListener listener{document};
  // What json::sax_parse does for text. That function would also compile the readers of five binary formats.
  using Input = nlohmann::detail::iterator_input_adapter<const char*>;
  nlohmann::detail::parser<nlohmann::json, Input>(Input(text.data(), text.data() + text.size()))
      .sax_parse(&listener);
  require(document.root().is(JsonKind::object), "its JSON must be an object, not {}", document.root());
  return document;
}

/// Python's json.dump writes NaN and Infinity bare. As strings they are an error only under a key that is
/// read.
inline JsonDocument parse_config(std::string_view text) {
  require(std::ssize(text) <= kMaxConfigBytes, "it has {} bytes; a config's limit is {}", text.size(),
          kMaxConfigBytes);
  std::string json;
  for (bool in_string = false; !text.empty();) {
    std::size_t bare = 0;
    for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
      if (!in_string && text.starts_with(word)) bare = word.size();
    }
    const std::string_view next = text.substr(0, bare > 0 ? bare : text[0] == '\\' ? 2 : 1);
    const std::size_t quotes = bare > 0 ? 1 : 0;
    json.append(quotes, '"').append(next).append(quotes, '"');
    in_string = in_string != (next == "\"");
    text.remove_prefix(next.size());
  }
  return parse_json_object(json);
}

/// All of a file that is parsed whole.
inline std::string read_small_file(const std::filesystem::path& path) {
  ByteSource file(path);
  return file.header(0, file.size(), "it");
}

inline JsonDocument read_config_file(const std::filesystem::path& path) {
  return within(path_text(path), [&] { return parse_config(read_small_file(path)); });
}

}  // namespace gyre::detail
