#include <fstream>
#include <string>

#include "gyre/text/chat/chat_template.hpp"
#include "support/catch.hpp"
#include "text/tokenizer_cases.hpp"

namespace gyre::test {
namespace jinja_cases {

using Json = nlohmann::ordered_json;

std::string run(const std::string& source, std::size_t step_limit = detail::jinja::kMaxSteps) {
  const detail::jinja::Template compiled(source, "test");
  detail::jinja::start_counting_steps(step_limit);
  return std::string(compiled.render({}).view());
}

std::string times(int count, std::string_view text) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

TEST_CASE("templates give transformers' text, and raise where it does") {
  const Json fixture = Json::parse(std::ifstream(GYRE_FIXTURES "/templates.json"));
  const Tokenizer tokenizer = tokenizer_of("qwen");
  REQUIRE(fixture["cases"].size() > 90);
  for (const Json& item : fixture["cases"]) {
    const std::string source = item["source"];
    const Json messages = item.value("messages", Json::parse(R"([{"role": "user", "content": "Why?"}])"));
    const RenderOptions options{.continue_final_message = item.contains("continue"),
                                .variables = fixture["variables"]};
    std::string text;
    const std::string error = error_of([&] {
      text = ChatTemplate(source, tokenizer, {{"bos_token", "<s>"}}).render_text(messages, options);
    });
    CAPTURE(source, error);
    CHECK(error.empty() == item["text"].is_string());
    if (item["text"].is_string()) CHECK(text == item["text"].get<std::string>());
  }
  CHECK(detail::jinja::usage.held_bytes == 0);
}

TEST_CASE("what the engine lacks is refused by name, with line and column") {
  CHECK_ERROR(run("a\r\n\u00E9 {{ 1 | wordwrap }}"),
              "line 2, column 10: the filter \"wordwrap\" is not supported");
  CHECK_ERROR(run("{% if 1 %}\n{{ 1 is escaped }}{% endif %}"),
              "line 2, column 9: the test \"escaped\" is not");
  CHECK_ERROR(run("{% include 'x' %}"), "line 1, column 4: the tag \"include\" is not supported");
  CHECK_ERROR(run("{{ 'a'.zfill(3) }}"), "line 1, column 13: the method \"zfill\" is not supported");
  CHECK_ERROR(run("{{ lipsum() }}"), "the function \"lipsum\" is not supported");
  CHECK_ERROR(run("{% macro f() %}{{ varargs }}{% endmacro %}"), "a macro's \"varargs\" is not supported");
  CHECK_ERROR(run("{% for x in [] recursive %}{% endfor %}"), "a recursive loop is not supported");
  CHECK_ERROR(run("{{ '%5s' % 1 }}"), "the format \"%5s\"");
  CHECK_ERROR(run("{{ 2 ** 64 }}"), "an integer beyond 64 bits is not supported");
  CHECK_ERROR(run("{{ [1] | select }}"), "printing a generator is not supported");
  CHECK_ERROR(run("\n\n  {{ a.b }}"), "line 3, column 8: \"a\" is undefined");
  CHECK_ERROR(run("{{ raise_exception('Roles must alternate') }}"), "Roles must alternate");
}

TEST_CASE("deep templates and values are refused before the stack runs out") {
  for (const char* opening : {"(", "[", "{1:", "-", "not ", "f(", "x[", "1 if 1 else "})
    CHECK_ERROR(run("{{ " + times(10'000, opening) + "1" + times(10'000, *opening == '{' ? "}" : "") + " }}"),
                "32 levels");
  for (const char* link : {".a", "|list", "()", "[0]", " if 1"})
    CHECK_ERROR(run("{{ x" + times(10'000, link) + " }}"), "64 levels");
  CHECK_ERROR(run(times(10'000, "{% if 1 %}")), "32 levels");
  CHECK_ERROR(run("{% for " + times(10'000, "(") + " %}"), "32 levels");
  CHECK_ERROR(run("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}"), "200 levels");
  for (const std::string wrapped : {"[ns.x]", "{1: ns.x}", "[ns.x.count]"}) {
    CHECK_ERROR(run("{% set ns = namespace(x=[]) %}{% for i in range(99) %}{% set ns.x = " + wrapped +
                    " %}{% endfor %}"),
                "64 levels");
  }
  CHECK(run("{{ 0" + times(10'000, " + 1") + " }}") == "10000");
  CHECK(run("{% if 0 %}" + times(10'000, "{% elif 0 %}") + "{% else %}last{% endif %}") == "last");
}

TEST_CASE("steps, sizes and memory are limited") {
  const std::string doubling =
      "{% set ns = namespace(a=[], b=[]) %}{% for i in range(60) %}"
      "{% set ns.a = [ns.a, ns.a] %}{% set ns.b = [ns.b, ns.b] %}{% endfor %}";
  for (const std::string& endless : {
           std::string("{% for i in range(999) %}{% for j in range(999) %}{% endfor %}{% endfor %}"),
           std::string("{{ ('a' * 3000 + 'b') in 'a' * 9000 }}"),
           std::string("{{ 1 ** 999999999999 }}"),
           doubling + "{{ ns.a == ns.b }}",
           doubling + "{{ ns.a }}",
       })
    CHECK_ERROR(run(endless, 100'000), "more than 100000 steps");
  CHECK_ERROR(run("{{ 'a' * 9999 * 9999 }}"), "longer than 16 MiB");
  CHECK_ERROR(run("{% for i in range(99) %}{{ 'a' * 999 * 999 }}{% endfor %}"), "longer than 16 MiB");
  CHECK_ERROR(run("{% set a = 'a' * 4000 * 4000 %}{{ [" + times(99, "a ~ 1, ") + "] }}"), "512 MiB");
  CHECK_ERROR(run(std::string(detail::jinja::kMaxSourceBytes + 1, 'a')), "the limit is 1048576");
  CHECK(detail::jinja::usage.held_bytes == 0);
}

TEST_CASE("steps grow in proportion to the conversation") {
  const ChatTemplate chat_template(
      "{% for m in messages %}{{ messages[loop.index0 - 1].role }}{{ messages | length }}{{ loop.last }}"
      "{% for first in messages %}{{ first.content[loop.index0] }}{% break %}{% endfor %}"
      "{{ m.content.split() | tojson }}{% endfor %}",
      tokenizer_of("qwen"));
  const auto steps = [&](int count) {
    const Json message = {{"role", "user"}, {"content", times(count, "\u00E9 ")}};
    Json messages(to_size(count), Json{{"role", "user"}, {"content", "a b"}});
    messages[0] = message;
    CHECK_FALSE(chat_template.render_text(messages).empty());
    return detail::jinja::usage.steps;
  };
  CHECK(steps(2000) < 11 * steps(200));
}

}  // namespace jinja_cases
}  // namespace gyre::test
