#pragma once

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/io/json/parse.hpp"
#include "gyre/text/utf8.hpp"

namespace gyre {

/// Who speaks. A `tool` message holds the result of a call.
enum class Role { system, user, assistant, tool };

namespace detail {
inline constexpr std::array<std::string_view, 4> kRoleNames{"system", "user", "assistant", "tool"};
}

constexpr std::string_view name_of(Role role) {
  return detail::kRoleNames.at(static_cast<std::size_t>(role));
}

/// The assistant's request that the program run a function.
struct ToolCall {
  std::string name;
  nlohmann::ordered_json arguments = nlohmann::ordered_json::object();  // an object
  std::string id = {};                                                  // only some templates use one
  bool operator==(const ToolCall&) const = default;
};

/// One message of a conversation.
struct Message {
  Role role = Role::user;
  std::string text = {};
  std::string reasoning = {};             // an assistant's, before its text
  std::vector<ToolCall> tool_calls = {};  // an assistant's, after its text
  std::string tool_call_id = {};          // of the call that a tool answers
  nlohmann::ordered_json extra = {};      // null, or an object of other keys for the template, such as "name"
  bool operator==(const Message&) const = default;
};

namespace detail {

/// `{"name", "arguments"}`, alone or under "function". The arguments are an object, or its JSON in a string.
inline ToolCall read_tool_call(const JsonNode& call) {
  const JsonNode function = call["function"].is_null() ? call : call["function"];
  const JsonNode arguments = function["arguments"];
  ToolCall result{.name = std::string(function["name"].text()), .id = std::string(call["id"].text_or(""))};
  if (arguments.json().is_string()) {
    if (arguments.text().empty()) return result;
    result.arguments =
        within(std::string(arguments.path()), [&] { return parse_json_object(arguments.text()); });
  } else if (!arguments.is_null()) {
    arguments.expect(arguments.json().is_object(), "an object");
    result.arguments = arguments.json();
  }
  return result;
}

/// A string, null, or a list of parts of the type "text".
inline std::string read_content(const JsonNode& content) {
  if (!content.json().is_array()) return std::string(content.text_or(""));
  std::string text;
  for (const JsonNode& part : content.items()) {
    if (part["type"].text() != "text") part["type"].refuse();
    text += part["text"].text();
  }
  return text;
}

inline Message read_message(const JsonNode& node) {
  const auto role = std::ranges::find(kRoleNames, node["role"].text());
  node["role"].expect(role != kRoleNames.end(), "system, user, assistant or tool");
  Message message{.role = static_cast<Role>(role - kRoleNames.begin())};
  for (const auto& [key, value] : node.members()) {
    if (key == "role" || value.is_null()) continue;
    if (key == "content") {
      message.text = read_content(value);
    } else if (key == "reasoning_content" || key == "reasoning" || key == "thinking") {
      message.reasoning = value.text();
    } else if (key == "tool_calls") {
      for (const JsonNode& call : value.items()) message.tool_calls.push_back(read_tool_call(call));
    } else if (key == "tool_call_id") {
      message.tool_call_id = value.text();
    } else {
      message.extra[std::string(key)] = value.json();
    }
  }
  return message;
}

inline Json json_of(const ToolCall& call) {
  require(call.arguments.is_object(), "the arguments of a call of {} must be an object, not {}",
          in_quotes(call.name), JsonNode(call.arguments).shown());
  Json json{{"type", "function"}, {"function", {{"name", call.name}, {"arguments", call.arguments}}}};
  if (!call.id.empty()) json["id"] = call.id;
  return json;
}

inline Json json_of(const Message& message) {
  Json json{{"role", name_of(message.role)}, {"content", message.text}};
  if (!message.reasoning.empty()) json["reasoning_content"] = message.reasoning;
  for (const ToolCall& call : message.tool_calls) json["tool_calls"].push_back(json_of(call));
  if (!message.tool_call_id.empty()) json["tool_call_id"] = message.tool_call_id;
  for (const auto& [key, value] : JsonNode(message.extra, "a message's extra").object())
    json.emplace(key, Json(value));
  return json;
}

inline void require_utf8_strings(const Json& json, const std::string& what) {
  if (json.is_string()) require_utf8(json.get_ref<const std::string&>(), what);
  if (!json.is_structured()) return;
  for (const auto& item : json.items()) {
    require_utf8(item.key(), what);
    require_utf8_strings(item.value(), what);
  }
}

/// Refuses a message that could be neither rendered nor saved.
inline void check_message(const Message& message) {
  const Json json = json_of(message);
  for (const auto& item : json.items()) {
    require_utf8(item.key(), "a key of the message");
    require_utf8_strings(item.value(),
                         item.key() == "content" ? "the message" : "the message's " + item.key());
  }
}

}  // namespace detail

/// A list of `{"role", "content", "reasoning_content", "tool_calls", "tool_call_id"}`, as transformers and
/// chat templates take it. Keys after "content" appear only if they hold something.
inline nlohmann::ordered_json messages_to_json(std::span<const Message> messages) {
  auto list = nlohmann::ordered_json::array();
  for (const Message& message : messages) list.push_back(detail::json_of(message));
  return list;
}

/// Reads that form and OpenAI's. An error names the place, such as `messages[2].role`.
inline std::vector<Message> messages_from_json(const nlohmann::ordered_json& list) {
  std::vector<Message> messages;
  for (const detail::JsonNode& node : detail::JsonNode(list, "messages").items()) {
    messages.push_back(detail::read_message(node));
  }
  return messages;
}

}  // namespace gyre
