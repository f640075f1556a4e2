// The bytes are a chat template. Whatever it does, only gyre::Error may come of it, and no character of the
// input may pass for the template's own.
#include <cstdint>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "gyre/text/template/template.hpp"

namespace {

using namespace gyre::detail;

constexpr std::string_view kInputOnly = "\U0001F9ED";

void check(bool condition) {
  if (!condition) std::abort();
}

void render(const std::string& source) {
  static const auto variables = nlohmann::ordered_json::parse(R"({
    "s": " a\u00e9 \ud83e\udded\n", "n": [3, 1.5, null], "d": {"\ud83e\udded": {"a": true}, "b": []},
    "messages": [{"role": "user", "content": "<\ud83e\udded>"}, {"role": "assistant", "content": ""}]})");
  const jinja::Template compiled(source, "it");
  jinja::start_counting_steps(20'000);
  const jinja::Text text = compiled.render(jinja::input_value(variables).dict());
  check(valid_length(text.view()) == text.size());
  const bool may_spell_it = source.contains(kInputOnly) || source.contains("\\U");
  for (std::size_t at = 0; at < text.size() && !may_spell_it; ++at)
    check(text.is_input(at) || !text.view().substr(at).starts_with(kInputOnly));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    render(std::string(data, data + size));
  } catch (const gyre::Error&) {  // NOLINT(bugprone-empty-catch): the one way to refuse a template
  }
  check(jinja::usage.held_bytes == 0);
  return 0;
}
