#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/io/json/parse.hpp"
#include "gyre/text/chat/message.hpp"

// What stands between <tool_call> and </tool_call>, in the two styles of Qwen's templates.

namespace gyre::detail {

inline std::string_view skip_space(std::string_view text) {
  return text.substr((std::min)(text.find_first_not_of(" \t\r\n"), text.size()));
}

/// If `text` starts with `prefix` after any white space, moves past both.
inline bool consume(std::string_view& text, std::string_view prefix) {
  const std::string_view rest = skip_space(text);
  if (!rest.starts_with(prefix)) return false;
  text = rest.substr(prefix.size());
  return true;
}

inline bool ends_inside_string(std::string_view json) {
  bool inside = false;
  for (std::size_t i = 0; i < json.size(); i += json[i] == '\\' ? 2U : 1U) inside ^= json[i] == '"';
  return inside;
}

/// `{"name": "f", "arguments": {"x": 1}}`
inline std::optional<ToolCall> parse_json_call(std::string_view body) try {
  const Json json = parse_json_object(body);
  const JsonNode call(json);
  // Under any other key, the arguments would be lost.
  if (call["arguments"].is_absent() && call.size() > 1) return std::nullopt;
  return read_tool_call(call);
} catch (const Error&) {
  return std::nullopt;
}

/// Whether a JSON Schema names the type of `value`, which is not a string.
inline bool names_type_of(const Json& schema, const Json& value) {
  if (!schema.is_object()) return false;
  const auto holds = [&](const char* key, const Json& item) {
    const auto found = schema.find(key);
    return found != schema.end() && std::find(found->begin(), found->end(), item) != found->end();
  };
  const auto has_branch = [&](const char* key) {
    const auto found = schema.find(key);
    return found != schema.end() && std::any_of(found->begin(), found->end(),
                                                [&](const Json& each) { return names_type_of(each, value); });
  };
  return holds("type", value.type_name()) || (value.is_number() && holds("type", "integer")) ||
         holds("enum", value) || holds("const", value) || has_branch("anyOf") || has_branch("oneOf") ||
         (schema.contains("$ref") && value.is_structured());
}

/// The schema that `tools` give for one parameter of a function, or null.
inline const Json* parameter_schema(const Json& tools, std::string_view function,
                                    std::string_view parameter) {
  const auto member = [](const Json* object, std::string_view key) -> const Json* {
    return object != nullptr && object->contains(key) ? &object->at(key) : nullptr;
  };
  for (const Json& tool : tools) {
    const Json* definition = tool.contains("function") ? &tool.at("function") : &tool;
    const Json* name = member(definition, "name");
    if (name == nullptr || *name != Json(function)) continue;
    return member(member(member(definition, "parameters"), "properties"), parameter);
  }
  return nullptr;
}

/// The XML style has no quotes, so a value stays a string unless its schema asks for what it spells.
inline Json typed_value(std::string_view text, const Json* schema) try {
  if (schema == nullptr) return text;
  // Templates write these three as Python does.
  Json value = parse_json(text == "True"    ? "true"
                          : text == "False" ? "false"
                          : text == "None"  ? "null"
                                            : text);
  return !value.is_string() && names_type_of(*schema, value) ? value : Json(text);
} catch (const Error&) {
  return text;
}

/// `<function=f>\n<parameter=x>\n1\n</parameter>\n</function>`
inline std::optional<ToolCall> parse_xml_call(std::string_view body, const Json& tools) {
  constexpr std::string_view kOpen = "<parameter=";
  constexpr std::string_view kClose = "</parameter>";
  const auto take_name = [&]() -> std::string {
    const std::size_t end = body.find_first_of(">\n");
    if (end == std::string_view::npos || body[end] != '>') return "";
    return std::string(std::exchange(body, body.substr(end + 1)).substr(0, end));
  };
  const auto is_the_end = [](std::string_view rest) {
    return consume(rest, "</function>") && skip_space(rest).empty();
  };
  // A value may hold a closing tag of its own. The real one is followed by another parameter, or by the end.
  const auto end_of_value = [&] {
    for (std::size_t at = body.find(kClose); at != std::string_view::npos; at = body.find(kClose, at + 1)) {
      const std::string_view rest = body.substr(at + kClose.size());
      if (skip_space(rest).starts_with(kOpen) || is_the_end(rest)) return at;
    }
    return std::string_view::npos;
  };

  if (!consume(body, "<function=")) return std::nullopt;
  ToolCall call{.name = take_name()};
  while (consume(body, kOpen)) {
    const std::string key = take_name();
    const std::size_t end = end_of_value();
    if (key.empty() || end == std::string_view::npos) return std::nullopt;
    std::string_view value = std::exchange(body, body.substr(end + kClose.size())).substr(0, end);
    if (value.starts_with('\n')) value.remove_prefix(1);
    if (value.ends_with('\n')) value.remove_suffix(1);
    call.arguments[key] = typed_value(value, parameter_schema(tools, call.name, key));
  }
  if (call.name.empty() || !is_the_end(body)) return std::nullopt;
  return call;
}

}  // namespace gyre::detail
