#pragma once

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <string_view>
#include <utility>

#include "gyre/io/json/node.hpp"
#include "gyre/text/template/template.hpp"
#include "gyre/text/tokenizer/readers/config_reader.hpp"

namespace gyre {

/// What a chat template is given besides the messages.
struct RenderOptions {
  /// Null, or a list of tools: [{"type": "function", "function": {"name", "description", "parameters"}}].
  nlohmann::ordered_json tools = {};
  /// The prompt ends with the opening of an assistant's turn.
  bool add_generation_prompt = false;
  /// The prompt ends inside the last message, so that the model goes on with its content.
  bool continue_final_message = false;
  /// Null, or further variables for the template: {"enable_thinking": false}.
  nlohmann::ordered_json variables = {};
};

namespace detail::jinja {

/// Templates build markers from these, as in '<|' + role + '|>'. Any other role stays text.
inline constexpr std::array<std::string_view, 13> kKnownRoles{
    "system",  "developer",   "user",        "assistant",  "model",         "tool",        "function",
    "ipython", "observation", "environment", "tool_calls", "tool_response", "tool_results"};

/// Appended to a message to find where it ends in the output. Its space shows whether the template trims.
inline constexpr std::string_view kContinueTag = "CONTINUE_FINAL_MESSAGE_TAG ";

/// As in transformers, members that are null are dropped, and reasoning is given under each of its names.
inline Dict message_dict(const JsonNode& message) {
  message.expect(message.json().is_object(), "an object");
  Dict dict;
  const JsonNode reasoning = !message["reasoning_content"].is_null() ? message["reasoning_content"]
                             : !message["thinking"].is_null()        ? message["thinking"]
                                                                     : message["reasoning"];
  const std::string_view role = message["role"].text();
  within(message.path(), [&] {
    if (!reasoning.is_null()) dict.set("thinking", input_value(reasoning.json()));
    for (const auto& [key, value] : message.object()) {
      if (!value.is_null()) dict.set(input_text(key), input_value(value));
    }
    if (!reasoning.is_null()) dict.set("reasoning_content", input_value(reasoning.json()));
  });
  if (std::ranges::contains(kKnownRoles, role)) dict.set("role", Text(role));
  return dict;
}

/// Puts the tag after `content`, which is a string or a list of parts, and returns the text that it follows.
inline Value add_continue_tag(Value& content) {
  if (content.is(Type::string)) return std::exchange(content, joined(content, input_text(kContinueTag)));
  Items parts = Elements(content).items();
  const auto last = std::ranges::find_last_if(parts, [](const Value& part) {
    return part.is(Type::dict) && part.dict().find_name("text") != nullptr;
  });
  require(!last.empty(), "the final message has no text to continue");
  Dict part = last.front().dict();
  const Value text = *part.find_name("text");
  part.set("text", joined(to_str(text), input_text(kContinueTag)));
  last.front() = std::move(part);
  content = std::move(parts);
  return to_str(text);
}

inline Text cut_at_continue_tag(const Text& output, const Text& final_text) {
  const std::size_t tag = output.find_last(trimmed(kContinueTag), output.size());
  require(tag != Text::kEnd && output.find(trimmed(final_text.view())) != Text::kEnd,
          "the template changes the final message, so that cannot be continued");
  const bool is_trimmed = !output.matches_at(tag, kContinueTag);
  return output.part(0, tag - (is_trimmed ? trailing(output.view().substr(0, tag), is_space) : 0));
}

/// All but the messages. Named tokens are markup, and all else that the caller gives is input.
inline Dict variables_of(const Json& special_tokens, const RenderOptions& options) {
  Dict variables;
  for (const auto& [name, token] : JsonNode(special_tokens, "special_tokens").members())
    variables.set(input_text(name), Text(input_text(token.text()).view()));
  variables.set("documents", None());
  for (const auto& [name, node] : JsonNode(options.variables, "variables").members()) {
    require(!is_one_of(name, {"messages", "tools", "add_generation_prompt"}), "{} is not a variable to set",
            name);
    const Value value = within(node.path(), [&] { return input_value(node.json()); });
    const bool is_markup = value.is(Type::string) && std::ranges::contains(kTokenRoles, name);
    variables.set(input_text(name), is_markup ? Text(value.text().view()) : value);
  }
  if (const JsonNode tools(options.tools, "tools"); !tools.is_null()) {
    for (const JsonNode& tool : tools.items()) tool.expect(tool.json().is_object(), "an object");
  }
  variables.set("tools", within("tools", [&] { return input_value(options.tools); }));
  variables.set("add_generation_prompt", options.add_generation_prompt);
  return variables;
}

/// transformers' `apply_chat_template`.
inline Text render_conversation(const Template& chat_template, const Json& special_tokens,
                                const Json& messages, const RenderOptions& options,
                                std::size_t step_limit = kMaxSteps) {
  require(!options.continue_final_message || !options.add_generation_prompt,
          "continue_final_message and add_generation_prompt exclude each other");
  start_counting_steps(step_limit);
  Items conversation;
  for (const JsonNode& message : JsonNode(messages, "messages").items())
    conversation.emplace_back(message_dict(message));
  require(!conversation.empty(), "the conversation has no messages");

  Value final_text;
  if (options.continue_final_message) {
    Dict final_message = conversation.back().dict();
    require(final_message.find_name("content") != nullptr, "the final message has no content to continue");
    Value content = *final_message.find_name("content");
    final_text = add_continue_tag(content);
    final_message.set("content", content);
    conversation.back() = std::move(final_message);
  }
  Dict variables = variables_of(special_tokens, options);
  variables.set("messages", std::move(conversation));
  Text output = chat_template.render(variables);
  return options.continue_final_message ? cut_at_continue_tag(output, final_text.text()) : std::move(output);
}

}  // namespace detail::jinja
}  // namespace gyre
