#include "gyre/text/chat/reply_parser.hpp"

#include <array>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "support/catch.hpp"

namespace gyre::test {
namespace {

using detail::Reasoning;

nlohmann::ordered_json json_from(std::string_view text) { return nlohmann::ordered_json::parse(text); }

/// Also checks that the reply gives the same a byte at a time as whole.
ReplyPiece parsed(std::string_view reply, Reasoning reasoning = Reasoning::optional) {
  static const auto tools =
      std::make_shared<const detail::Json>(json_from(R"([{"type": "function", "function": {
    "name": "f", "parameters": {"properties": {"s": {"type": "string"}, "n": {"type": "integer"},
      "b": {"type": ["boolean", "null"]}, "o": {"anyOf": [{"type": "object"}, {"type": "string"}]}}}}}])"));
  ReplyPiece whole;
  detail::ReplyParser(reasoning, tools).read(reply, true, whole);
  ReplyPiece streamed;
  detail::ReplyParser parser(reasoning, tools);
  for (std::size_t size = 0; size <= reply.size(); ++size)
    parser.read(reply.substr(0, size), false, streamed);
  parser.read(reply, true, streamed);
  CAPTURE(reply, whole.text, streamed.text);
  CHECK(streamed == whole);
  return whole;
}

std::string xml_call(const std::string& key, const std::string& value) {
  return "<tool_call>\n<function=f>\n<parameter=" + key + ">\n" + value +
         "\n</parameter>\n</function>\n</tool_call>";
}

TEST_CASE("reasoning comes apart from the text, whoever opened it") {
  CHECK(parsed("<think>\na\n\nb\n</think>\n\n c\n") == ReplyPiece{"a\n\nb", " c\n"});
  CHECK(parsed("a <b\n</think>\n\nc</think>", Reasoning::open) == ReplyPiece{"a <b", "c</think>"});
  CHECK(parsed("<think>\n\n</think>\n\nc") == ReplyPiece{"", "c"});
  CHECK(parsed("<think>cut </thi") == ReplyPiece{"cut </thi"});
  CHECK(parsed("\n<thing> <think>a") == ReplyPiece{"", "\n<thing> <think>a"});
  CHECK(parsed("<think>a</think>", Reasoning::none) == ReplyPiece{"", "<think>a</think>"});
  CHECK(parsed("<think>" + xml_call("s", "x") + "</think>") == ReplyPiece{xml_call("s", "x")});
}

TEST_CASE("calls in the JSON style keep their strings, and may follow one another") {
  const std::string first = R"({"name": "f", "arguments": {"s": "a \"</tool_call>\\", "n": 1}})";
  const std::string second = R"({"name": "g", "arguments": "{\"z\": 1, \"a\": 2}"})";
  CHECK(parsed("Look.\n<tool_call>\n" + first + "\n</tool_call>\n<tool_call>" + second + "</tool_call>\n") ==
        ReplyPiece{.text = "Look.",
                   .tool_calls = {{"f", json_from(R"({"s": "a \"</tool_call>\\", "n": 1})")},
                                  {"g", json_from(R"({"z": 1, "a": 2})")}}});
  CHECK(parsed("a\n<tool_call>{\"name\": \"f\"}</tool_call>\nb\n") == ReplyPiece{"", "a\nb\n", {{"f"}}});
}

TEST_CASE("calls in the XML style take their types from the tool's schema") {
  const auto value = [](const std::string& key, const std::string& text) {
    return parsed(xml_call(key, text)).tool_calls.at(0).arguments.at(key).dump();
  };
  for (const std::string text : {"007", "12", "true", "\"q\"", "", "\n  indented\n", "a</parameter>b",
                                 "</function>\n</tool_call>", "<parameter=n>"}) {
    CHECK(value("s", text) == detail::Json(text).dump());
  }
  CHECK(value("n", "12") == "12");
  CHECK(value("n", "many") == "\"many\"");
  CHECK(value("b", "True") == "true");
  CHECK(value("b", "None") == "null");
  CHECK(value("o", "{\"k\": [1]}") == "{\"k\":[1]}");
  CHECK(value("o", "3") == "\"3\"");
  CHECK(value("undeclared", "3") == "\"3\"");
  CHECK(parsed("<tool_call>\n<function=f>\n<parameter=s>\nx\n</parameter>\n<parameter=n>\n2\n</parameter>\n"
               "</function>\n</tool_call>\n<tool_call>\n<function=g>\n</function>\n</tool_call>") ==
        ReplyPiece{.tool_calls = {{"f", json_from(R"({"s": "x", "n": 2})")}, {"g"}}});
}

TEST_CASE("a call in another style, a broken one or one cut short comes back as text") {
  for (const std::string text :
       {"a\n<tool_call>f\n<arg_key>s</arg_key></tool_call>\n", "[TOOL_CALLS]f[ARGS]{}",
        "<tool_call>{\"name\": \"f", "<tool_call>{\"name\": 1}</tool_call>",
        R"(<tool_call>{"name": "f", "arguments": [1]}</tool_call>)",
        R"(<tool_call>{"name": "f", "parameters": {"n": 1}}</tool_call>)",
        "<tool_call><function=f><parameter=s>x</function></tool_call>", "<tool_ca"}) {
    CHECK(parsed(text) == ReplyPiece{.text = text});
  }
  CHECK(parsed("<tool_call>{]</tool_call>" + xml_call("n", "1")).tool_calls.size() == 1);
  CHECK(parsed("<tool_call>{\"name\": \"f\", \"arguments\": " + std::string(5000, '[') + "</tool_call>")
            .tool_calls.empty());
}

TEST_CASE("any mix of markup streams as it parses whole") {
  constexpr std::array kParts{"<think>",
                              "</think>",
                              "<tool_call>",
                              "</tool_call>",
                              "{\"name\": \"f\"}",
                              "<function=f>",
                              "</function>",
                              "<parameter=s>",
                              "</parameter>",
                              "\n",
                              "\"",
                              "<",
                              "a"};
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    std::string reply;
    for (int part = 0; part < 12; ++part) reply += kParts.at(random() % kParts.size());
    parsed(reply, static_cast<Reasoning>(trial % 3));
  }
}

TEST_CASE("messages are saved and restored in the usual JSON form") {
  const auto saved = json_from(R"([
    {"role": "user", "content": "Hi", "name": "Ada"},
    {"role": "assistant", "content": "", "reasoning_content": "Hm", "tool_calls": [
      {"type": "function", "function": {"name": "f", "arguments": {"z": "1", "a": 2}}, "id": "c1"}]},
    {"role": "tool", "content": "3", "tool_call_id": "c1"}])");
  const std::vector<Message> messages = messages_from_json(saved);
  CHECK(messages.at(1) ==
        Message{Role::assistant, "", "Hm", {{"f", json_from(R"({"z": "1", "a": 2})"), "c1"}}});
  CHECK(messages_to_json(messages).dump() == saved.dump());
  CHECK(messages_from_json(json_from(R"([
    {"role": "user", "content": [{"type": "text", "text": "H"}, {"type": "text", "text": "i"}], "name": "Ada"},
    {"role": "assistant", "content": null, "reasoning": "Hm", "tool_calls": [
      {"id": "c1", "function": {"name": "f", "arguments": "{\"z\": \"1\", \"a\": 2}"}}]},
    {"role": "tool", "content": "3", "tool_call_id": "c1"}])")) == messages);

  CHECK_ERROR(messages_from_json(json_from("{}")), "messages must be a list");
  CHECK_ERROR(messages_from_json(json_from(R"([{"role": "king"}])")), "messages[0].role");
  CHECK_ERROR(messages_from_json(json_from(R"([{"role": "user", "content": [{"type": "image"}]}])")),
              "image");
  CHECK_ERROR(
      messages_from_json(json_from(R"([{"role": "user", "tool_calls": [{"name": "f", "arguments": "{"}]}])")),
      "messages[0].tool_calls[0].arguments");
}

}  // namespace
}  // namespace gyre::test
