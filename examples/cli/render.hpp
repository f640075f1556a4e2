#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "gyre/io/json/parse.hpp"
#include "gyre/text/chat/chat_template.hpp"
#include "input.hpp"
#include "options.hpp"
#include "output.hpp"

namespace gyre::cli {

struct RenderCommand {
  Path model;
  Path file;

  void declare(CLI::App& app) {
    app.add_option("MODEL", model, "A model's folder; its weights are not read")->required()->type_name("");
    app.add_option("REQUEST", file, "JSON with \"messages\"; - for standard input")
        ->required()
        ->type_name("");
  }

  void run() const {
    const ChatTemplate chat_template = ChatTemplate::load(model);
    const std::string text = read_text(file);
    const detail::Json json =
        detail::within(input_name(file), [&] { return detail::parse_json_object(text); });
    const detail::JsonNode request(json);
    const Prompt prompt = chat_template.render(request["messages"].json(), options_of(request));
    print_json({{"text", prompt.text}, {"ids", prompt.tokens}}, -1);
  }

  static RenderOptions options_of(const detail::JsonNode& request) {
    constexpr std::array<std::string_view, 5> kKeys{"messages", "tools", "add_generation_prompt",
                                                    "continue_final_message", "variables"};
    for (const auto& [key, value] : request.members()) {
      require(std::ranges::contains(kKeys, key),
              "the request has the unknown key {}; a template's own go under \"variables\"",
              detail::in_quotes(key));
    }
    return {.tools = request["tools"].json(),
            .add_generation_prompt = request["add_generation_prompt"].flag_or(false),
            .continue_final_message = request["continue_final_message"].flag_or(false),
            .variables = request["variables"].json()};
  }
};

}  // namespace gyre::cli
