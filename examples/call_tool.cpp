// call_tool MODEL
// The model calls a function, the program runs it, and the model answers with the result.
#include <format>
#include <gyre/gyre.hpp>
#include <gyre/text.hpp>
#include <gyre/text/constraint/compiler.hpp>
#include <iostream>
#include <nlohmann/json.hpp>
#include <print>
#include <string>

namespace {

constexpr const char* kTools = R"([{"type": "function", "function": {
  "name": "multiply",
  "description": "Multiplies two whole numbers.",
  "parameters": {
    "type": "object",
    "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}},
    "required": ["a", "b"]
  }
}}])";

// A model that was trained to call tools needs no constraint. This one makes any model call.
constexpr const char* kCall =
    R"(<tool_call>\n\{"name": "multiply", "arguments": \{"a": [1-9][0-9]{0,3}, "b": [1-9][0-9]{0,3}\}\}\n</tool_call>)";

}  // namespace

int main(int argc, char** argv) try {
  gyre::require(argc == 2, "usage: call_tool MODEL");
  gyre::ThreadPool pool;
  gyre::Session session(gyre::load(argv[1]), {.pool = &pool});
  gyre::ChatFormat format = gyre::load_chat_format(argv[1]);
  format.tools = nlohmann::ordered_json::parse(kTools);
  const gyre::ConstraintCompiler compiler(format.chat_template.tokenizer());

  gyre::Chat chat(session, format);
  chat.say("What is 127 times 43?");
  auto& request = chat.reply({.max_tokens = 2000, .constraint = compiler.regex(kCall)});
  request.finish();
  const gyre::Message message = request.message();
  gyre::require(!message.tool_calls.empty(), "the model called no tool: {}", message.text);

  for (const gyre::ToolCall& call : message.tool_calls) {
    const int a = call.arguments.at("a");
    const int b = call.arguments.at("b");
    const std::string result = std::format("{} times {} is {}", a, b, a * b);
    std::println("{}({}) gives: {}", call.name, call.arguments.dump(), result);
    chat.add({.role = gyre::Role::tool, .text = result, .tool_call_id = call.id});
  }
  std::println("{}", chat.reply().finish());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
