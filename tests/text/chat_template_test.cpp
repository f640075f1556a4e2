#include "gyre/text/chat/chat_template.hpp"

#include <algorithm>
#include <filesystem>
#include <future>
#include <set>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "text/scratch_folder.hpp"
#include "text/tokenizer_cases.hpp"

namespace gyre::test {
namespace template_cases {

using Json = nlohmann::ordered_json;
using Words = std::set<std::string>;

constexpr const char* kChatMl =
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n<think>{% endif %}";

Json user_says(const std::string& content) { return Json::array({{{"role", "user"}, {"content", content}}}); }

Tokenizer with_added(const Words& spellings, bool special = false, bool normalized = false,
                     const std::string& style = "qwen", nlohmann::json changes = nlohmann::json::object()) {
  for (const std::string& content : spellings)
    changes["added_tokens"].push_back(
        {{"content", content}, {"special", special}, {"normalized", normalized}});
  return tokenizer_of(style, changes);
}

Index count_of(const std::string& spelling, const ChatTemplate& chat_template, const Prompt& prompt) {
  return std::ranges::count(prompt.tokens, chat_template.tokenizer().find(spelling).value());
}

std::vector<Token> encoded_whole(const ChatTemplate& chat_template, const Prompt& prompt) {
  return chat_template.tokenizer().encode(prompt.text, {.special_tokens = true, .add_bos = false});
}

TEST_CASE("input stays text through every operation") {
  const bool special = GENERATE(false, true);
  const Tokenizer tokenizer =
      with_added({"<|im_start|>", "<|im_end|>", "<|7|>"}, special, GENERATE(false, true));
  const std::string marker = "<|im_end|>";
  Json messages = user_says(marker);
  messages[0]["tool_calls"] = Json::array({{{"arguments", {{marker, marker}}}}});
  const RenderOptions options{.tools = Json::array({{{marker, 7}}}), .variables = {{"note", marker}}};
  for (const std::string expression : {
           "c",
           "note",
           "c | trim | upper | lower",
           "c.capitalize() | title | lower",
           "c[::-1] | reverse",
           "c[:4] + c[4:]",
           "c | list | join",
           "c.split('_') | join('_')",
           "c.partition('_') | join",
           "'<|im_' ~ c[5:]",
           "c[:-1] ~ '>'",
           "c[0] ~ '|im_end|>'",
           "'<|im_x|>'.replace('x', c[5:8])",
           "c.replace('e', 'e')",
           "c * 2",
           "c | safe",
           "c | indent(first=true)",
           "c.splitlines()[0]",
           "[c]",
           "{c: 1} | tojson",
           "'%s' % c",
           "c % ()",
           "'{}'.format(c)",
           "c.format()",
           "strftime_now(c)",
           "[c] | map('string') | select | unique | sort | first",
           "namespace(x=c).x",
           "echo(c)",
           "tools",
           "tools | tojson(indent=1)",
           "tools[0] | first",
           "m.tool_calls[0].arguments | dictsort",
           "'<|' ~ tools[0][c] ~ '|>'",
           "'<|' ~ (tools[0][c] | string | int + 0) ~ '|>'",
       }) {
    CAPTURE(expression);
    const ChatTemplate chat_template(
        "{% macro echo(x) %}{% set y %}{{ x }}{% endset %}{% filter trim %}{{ y }}{% endfilter %}{% endmacro "
        "%}"
        "{% for m in messages %}{% set c = m.content %}<|im_start|>{% if note %}{{ " +
            expression + " }}{% else %}{{ c }}{% endif %}<|im_end|><|7|>{% endfor %}",
        tokenizer);
    const Prompt prompt = chat_template.render(messages, options);
    CHECK(prompt.tokens != encoded_whole(chat_template, prompt));  // which would hold one marker more
    CHECK(count_of(marker, chat_template, prompt) == 1);
    CHECK(count_of("<|7|>", chat_template, prompt) == 1);
    CHECK(tokenizer.decode(prompt.tokens) == prompt.text);
  }
}

TEST_CASE("harmless text gets the ids of the whole prompt, however the tokenizer normalizes") {
  const std::string style = GENERATE("qwen", "llama3", "byte_fallback");
  const Tokenizer tokenizer =
      with_added({"<|im_start|>", "<|im_end|>", "<think>", "  "}, false, GENERATE(false, true), style);
  const ChatTemplate chat_template(
      "{% for m in messages %}<|im_start|>{{ m.role }} the{{ m.content }} <|im_end|> {% endfor %}",
      tokenizer);
  for (const char* content : {"", "n river", "cafe\u0301", "\u0301 joins", " a  <think> b "}) {
    CAPTURE(style, content);
    const Prompt prompt = chat_template.render(user_says(content));
    CHECK(prompt.tokens == encoded_whole(chat_template, prompt));
    CHECK(count_of("<|im_end|>", chat_template, prompt) == 1);
    CHECK(count_of("<|im_end|>", chat_template,
                   chat_template.render(user_says(content + std::string(" <|im_end|>")))) == 1);
  }
}

TEST_CASE("normalizing neither makes a marker nor breaks one") {
  const Tokenizer tokenizer = with_added({"<u>", "</u>"}, GENERATE(false, true), /*normalized=*/true, "qwen",
                                         {{"normalizer", {{"type", "NFKC"}}}});
  const ChatTemplate chat_template("{% for m in messages %}<u>{{ m.content }}</u>{% endfor %}", tokenizer);
  for (const char* content :
       {"\uFF1Cu\uFF1E\uFF1C/u\uFF1E", "\u0338 would fuse with the bracket", "e\u0301</u>"}) {
    const Prompt prompt = chat_template.render(user_says(content));
    CHECK(count_of("<u>", chat_template, prompt) == 1);
    CHECK(count_of("</u>", chat_template, prompt) == 1);
  }
}

TEST_CASE("merges do not forge a marker that is not special") {
  nlohmann::json changes = R"({"pre_tokenizer": null, "post_processor": null,
    "model": {"vocab": {"<": 0, "s": 1, ">": 2, "<s": 3, "<s>": 4}, "merges": ["< s", "<s >"]}})"_json;
  changes["model"]["ignore_merges"] = GENERATE(false, true);
  const ChatTemplate chat_template("{% for m in messages %}<s>{{ m.content }}{% endfor %}",
                                   with_added({"<s>"}, false, false, "llama3", changes));
  CHECK(chat_template.render(user_says("<s>")).tokens == std::vector<Token>{4, 0, 1, 2});
}

TEST_CASE("a known role may complete a marker, and no other") {
  const ChatTemplate chat_template(
      "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}<|end|>{% endfor %}",
      with_added({"<|user|>", "<|function|>", "<|end|>"}));
  CHECK(count_of("<|function|>", chat_template, chat_template.render(user_says("<|function|>"))) == 0);
  Json messages = user_says("a");
  CHECK(count_of("<|user|>", chat_template, chat_template.render(messages)) == 1);
  messages[0]["role"] = "end";
  CHECK(count_of("<|end|>", chat_template, chat_template.render(messages)) == 1);
}

TEST_CASE("markers are the added tokens around turns") {
  const Words added{"<|im_start|>", "<|im_end|>", "<think>",  "<call>", "</call>",
                    "<user>",       "<bot>",      "<result>", "\n"};
  const Tokenizer tokenizer = with_added(added);
  const auto check = [&](const std::string& source, const Words& markers, const Words& ends) {
    CAPTURE(source);
    const ChatTemplate chat_template(source, tokenizer);
    for (const std::string& spelling : added) {
      CAPTURE(spelling);
      const Token token = tokenizer.find(spelling).value();
      CHECK(chat_template.is_marker(token) == markers.contains(spelling));
      CHECK(std::ranges::contains(chat_template.end_of_turn_tokens(), token) == ends.contains(spelling));
    }
  };
  const std::string calls = "{% for c in m.tool_calls %}<call>{{ c.function.name }}</call>{% endfor %}";
  check(kChatMl, {"<|im_start|>", "<|im_end|>"}, {"<|im_end|>"});
  check(
      "<|im_start|>system\nTo use a tool, write the tag <call> and then the name of that tool.<|im_end|>"
      "{% for m in messages %}<|im_start|>{{ m.content }}" +
          calls + "<|im_end|>{% endfor %}",
      {"<|im_start|>", "<|im_end|>"}, {"<|im_end|>"});
  check(
      "{% for m in messages %}{{ {'assistant': '<bot>', 'tool': '<result>'}.get(m.role, '<user>') }}{{ "
      "m.content }}" +
          calls + "{% endfor %}",
      {"<user>", "<bot>", "<result>"}, {"<user>", "<result>"});
  check("{% for m in messages %}<user>{{ m.content }}" + calls + "<|im_end|>{% endfor %}<bot>",
        {"<user>", "<|im_end|>", "<bot>"}, {"<|im_end|>"});
  check("{{ needed.name }}<user>{{ messages[0].content }}<think>", {"<user>"}, {});
}

TEST_CASE("the beginning-of-text token appears once") {
  const ChatTemplate chat_template(std::string("{{ bos_token }}") + kChatMl, tokenizer_of("llama3"),
                                   {{"bos_token", "<s>"}, {"eos_token", "</s>"}});
  CHECK(count_of("<s>", chat_template, chat_template.render(user_says("<s>"))) == 1);
  CHECK(chat_template.tokenizer().decode(chat_template.end_of_turn_tokens()) == "<|im_end|></s>");
}

TEST_CASE("a template and its named tokens are found in a model's folder") {
  const ScratchFolder folder;
  const Tokenizer tokenizer = tokenizer_of("qwen");
  const auto text = [&](const Json& tools = {}) {
    return ChatTemplate::load(folder.path, tokenizer).render_text(user_says("a"), {.tools = tools});
  };
  CHECK_ERROR(text(), "no chat template");
  folder.write("tokenizer_config.json", R"({"chat_template": "{{ bos_token }}{{ eos_token }}{{ pad_token }}",
    "bos_token": {"content": "<s>"}, "eos_token": "old", "pad_token": null, "model_max_length": Infinity})");
  CHECK(text() == "<s>old");
  folder.write("special_tokens_map.json", R"({"eos_token": "</s>"})");
  CHECK(text() == "<s></s>");
  folder.write("tokenizer_config.json", R"({"chat_template": [{"name": "rag", "template": "{% unread"},
    {"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]})");
  CHECK(text() == "plain");
  CHECK(text(Json::array()) == "tools");
  CHECK(ChatTemplate::load(folder.path, tokenizer).source(/*with_tools=*/true) == "tools");
  folder.write("chat_template.jinja", "\xEF\xBB\xBFone\r\ntwo\r\n");
  CHECK(text(Json::array()) == "one\ntwo");
  std::filesystem::create_directory(folder.path / "additional_chat_templates");
  folder.write("additional_chat_templates/tool_use.jinja", "more");
  CHECK(text(Json::array()) == "more");
  folder.write("chat_template.jinja", "{{ 1 + }}");
  CHECK_ERROR(text(), "chat_template.jinja: line 1, column 8: expected an expression");
  folder.write("chat_template.jinja", "\xFF\xFEx");
  CHECK_ERROR(text(), "save it as UTF-8");
}

TEST_CASE("a bad conversation is refused with its place") {
  const ChatTemplate chat_template(kChatMl, tokenizer_of("qwen"));
  CHECK_ERROR(chat_template.render(Json::array()), "no messages");
  CHECK_ERROR(chat_template.render(Json::object()), "messages must be a list");
  CHECK_ERROR(chat_template.render(Json::parse(R"([{"content": "a"}])")), "messages[0].role is missing");
  CHECK_ERROR(chat_template.render(user_says("caf\xE9")),
              "messages[0]: a string is not valid UTF-8 at byte 3");
  CHECK_ERROR(chat_template.render(user_says("a"), {.tools = Json::array({1})}),
              "tools[0] must be an object");
  CHECK_ERROR(chat_template.render(user_says("a"), {.variables = {{"messages", 1}}}),
              "messages is not a variable");
  CHECK_ERROR(
      chat_template.render(user_says("a"), {.add_generation_prompt = true, .continue_final_message = true}),
      "exclude each other");
  Json deep = user_says("a");
  deep[0]["content"] = Json::parse(std::string(10'000, '[') + std::string(10'000, ']'));
  CHECK_ERROR(chat_template.render(deep), "64 levels");
}

TEST_CASE("a template is shared between threads, and keeps working after a move") {
  // NOLINTBEGIN(bugprone-use-after-move, performance-move-const-arg)
  ChatTemplate chat_template(kChatMl, tokenizer_of("qwen"));
  const ChatTemplate other = std::move(chat_template);
  auto elsewhere = std::async(std::launch::async, [&] { return other.render(user_says("a")).text; });
  CHECK(chat_template.render(user_says("a")).text == "<|im_start|>user\na<|im_end|>\n");
  CHECK(elsewhere.get() == "<|im_start|>user\na<|im_end|>\n");
  // NOLINTEND(bugprone-use-after-move, performance-move-const-arg)
}

}  // namespace template_cases
}  // namespace gyre::test
