#include "gyre/text/chat/guessed_format.hpp"

#include "support/catch.hpp"
#include "text/scratch_folder.hpp"

namespace gyre::test {
namespace {

/// A ChatML template with `head` before its turns, and `tail` after the opening of the reply.
std::string chatml_template(const std::string& head, const std::string& tail = "") {
  return head +
         R"({% for m in messages %}{{ '<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n' }})" +
         R"({% endfor %}{{ '<|im_start|>assistant\n)" + tail + "' }}";
}

std::optional<std::string> system_prompt_of(const std::string& head) {
  return chat_format_of(chatml_template(head)).system_prompt;
}

TEST_CASE("a ChatML template gives its default system prompt") {
  CHECK_FALSE(system_prompt_of(""));
  CHECK_FALSE(system_prompt_of(R"({{ '<|im_start|>system\n' + messages[0].content + '<|im_end|>\n' }})"));
  CHECK(system_prompt_of("{{ '<|im_start|>system\r\nBe brief.<|im_end|>\r\n' }}") == "Be brief.");
  CHECK(system_prompt_of(R"({{ "<|im_start|>system\nIt's \"me\".\nHi<|im_end|>\n" }})") ==
        "It's \"me\".\nHi");
  CHECK(system_prompt_of(R"({% if tools %}{{ '<|im_start|>system\n' }}{{ tools }}{% else %})"
                         R"({{ '<|im_start|>system\nHelp.<|im_end|>\n' }}{% endif %})") == "Help.");
}

TEST_CASE("other templates are refused by name") {
  CHECK_ERROR(chat_format_of("{{ '<|start_header_id|>' + m.role }}"), "Llama 3");
  CHECK_ERROR(chat_format_of("{{ '[INST] ' + m.content }}"), "Mistral");
  CHECK_ERROR(chat_format_of("### {{ m.role }}"), "### {{ m.role }}");
  CHECK_ERROR(chat_format_of(chatml_template("", "<think>")), "<think>");
  CHECK_ERROR(system_prompt_of("{{ bos_token }}"), "bos_token");
  CHECK_ERROR(system_prompt_of(R"({{ '<|im_start|>system\n' }}{{ today }})"), "computed system prompt");
  CHECK_ERROR(system_prompt_of(R"({{ '<|im_start|>system\nToday is ' + today }})"), "computed system prompt");
  CHECK_ERROR(system_prompt_of("{{ '<|im_start|>user<|im_sep|>' }}"), "<|im_sep|>");
}

TEST_CASE("a folder's template is in chat_template.jinja, or else in tokenizer_config.json") {
  const auto with_prompt = [](const std::string& prompt) {
    return chatml_template("{{ '<|im_start|>system\n" + prompt + "<|im_end|>\n' }}");
  };
  const ScratchFolder folder;
  const auto configure = [&](const nlohmann::json& entry) {
    folder.write("tokenizer_config.json", nlohmann::json{{"chat_template", entry}}.dump());
  };
  CHECK_ERROR(load_chat_format(folder.path), "no chat template");
  configure(nullptr);
  CHECK_ERROR(load_chat_format(folder.path), "no chat template");
  configure(with_prompt("a"));
  CHECK(load_chat_format(folder.path).system_prompt == "a");
  configure({{{"name", "tools"}, {"template", ""}}, {{"name", "default"}, {"template", with_prompt("b")}}});
  CHECK(load_chat_format(folder.path).system_prompt == "b");
  folder.write("tokenizer_config.json", R"({"chat_template": "", "chat_template": )" +
                                            nlohmann::json(with_prompt("later")).dump() + '}');
  CHECK(load_chat_format(folder.path).system_prompt == "later");
  folder.write("chat_template.jinja", with_prompt("c"));
  CHECK(load_chat_format(folder.path).system_prompt == "c");
}

}  // namespace
}  // namespace gyre::test
