#pragma once

#include <functional>
#include <iostream>
#include <optional>
#include <string>
#include <utility>

#include "generation_options.hpp"
#include "gyre/text/chat/chat.hpp"

namespace gyre::cli {

struct ChatCommand {
  Path model;
  std::optional<std::string> system_prompt;
  bool force_chatml = false;
  bool no_thinking = false;
  bool drop_oldest = false;
  GenerationOptions generating{.options = {.max_tokens = 1024}};
  RunOptions running;

  void declare(CLI::App& app) {
    add_model_path(app, model);
    app.add_option_function<std::string>(
        "--system", [this](const std::string& text) { system_prompt = text; },
        "The system prompt (default: the chat template's)");
    app.add_flag("--chatml", force_chatml, "Use plain ChatML, whatever the model's chat template");
    app.add_flag("--no-thinking", no_thinking, "Set the template's enable_thinking to false");
    app.add_flag("--drop-oldest", drop_oldest, "When the context is full, leave out the oldest turns");
    generating.declare(app);
    running.declare(app);
    app.footer(kHelp);
  }

  void run() const {
    const ChatFormat format = chat_format();
    const GenerateOptions options = generating.for_tokenizer(format.chat_template.tokenizer());
    ThreadPool pool(running.threads);
    Session session(load_model(model, running, pool), running.session(pool));
    generating.print_seed(session.model());
    Chat chat(session, format);

    const bool interactive = is_terminal(Stream::input);
    if (interactive) std::cerr << kHelp << '\n';
    while (const std::optional<std::string> input = ask(interactive)) {
      try {
        const std::string line = as_utf8(*input, "the message");
        if (line == "/exit") return;
        if (line == "/reset") {
          chat.reset();
        } else if (line == "/retry") {
          print_reply(chat.reply(options, generating.stops));
        } else if (line == "/help") {
          std::cerr << kHelp << '\n';
        } else if (!line.empty()) {
          ProgressBar bar("reading");
          chat.say(line, std::ref(bar));
          print_reply(chat.reply(options, generating.stops));
        }
      } catch (const Error& error) {
        if (!interactive) throw;
        std::cerr << "gyre: " << error.what() << '\n';
      }
    }
  }

  static constexpr const char* kHelp =
      "Each line is a message. /retry draws another reply; /reset starts again; /exit or the end of input "
      "leaves.";

  [[nodiscard]] ChatFormat chat_format() const {
    const Tokenizer tokenizer = Tokenizer::load(model);
    ChatFormat format{
        .chat_template = force_chatml ? ChatTemplate(kChatMl, tokenizer) : own_template(tokenizer),
        .system_prompt = system_prompt,
        .when_full = drop_oldest ? WhenFull::drop_oldest : WhenFull::error};
    if (no_thinking) format.variables["enable_thinking"] = false;
    return format;
  }

  [[nodiscard]] ChatTemplate own_template(const Tokenizer& tokenizer) const {
    try {
      return ChatTemplate::load(model, tokenizer);
    } catch (const Error& error) {
      fail("{}; --chatml uses plain ChatML regardless", error.what());
    }
  }

  static std::optional<std::string> ask(bool interactive) {
    if (interactive) std::cerr << "\n> ";
    std::string line;
    if (!std::getline(std::cin, line)) {
      if (interactive) std::cerr << '\n';
      return std::nullopt;
    }
    if (line.ends_with('\r')) line.pop_back();
    return line;
  }

  /// The reasoning goes to standard error.
  static void print_reply(Reply<float>& reply) {
    bool is_reasoning = false;
    for (const ReplyPiece& piece : reply.pieces()) {
      std::cerr << piece.reasoning;
      is_reasoning |= !piece.reasoning.empty();
      if (!piece.text.empty() && std::exchange(is_reasoning, false)) std::cerr << "\n\n";
      print_piece(piece.text);
    }
    if (is_reasoning) std::cerr << '\n';
    print_piece("\n");
    if (reply.stop_reason() == StopReason::max_tokens) std::cerr << "[cut short by --max-tokens]\n";
    if (reply.stop_reason() == StopReason::context_full)
      std::cerr << "[the context is full; /reset starts again]\n";
  }
};

}  // namespace gyre::cli
