#pragma once

#include <functional>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "generation_options.hpp"
#include "gyre/text/chat/chat.hpp"

namespace gyre::cli {

struct ChatCommand {
  Path model;
  std::optional<std::string> system_prompt;
  bool force_chatml = false;
  GenerationOptions generating{.options = {.max_tokens = 1024}};
  RunOptions running;

  void declare(CLI::App& app) {
    add_model_path(app, model);
    app.add_option_function<std::string>(
        "--system", [this](const std::string& text) { system_prompt = text; },
        "The system prompt (default: the chat template's)");
    app.add_flag("--chatml", force_chatml, "Use plain ChatML, whatever the model's chat template");
    generating.declare(app);
    running.declare(app);
    app.footer(kHelp);
  }

  void run() const {
    ChatFormat format = force_chatml ? ChatFormat{} : own_format(model_folder(model));
    if (system_prompt) format.system_prompt = system_prompt;
    const Tokenizer tokenizer = Tokenizer::load(model);
    ThreadPool pool(running.threads);
    Session session(load_model(model, running.weights, pool), running.session(pool));
    generating.print_seed(session.model());
    Chat chat(session, tokenizer, format);

    const bool interactive = is_terminal(Stream::input);
    if (interactive) std::cerr << kHelp << '\n';
    for (std::string line; ask(line, interactive);) {
      try {
        line = as_utf8(line, "the message");
        if (line == "/exit") return;
        if (line == "/reset") {
          chat.reset();
        } else if (line == "/help") {
          std::cerr << kHelp << '\n';
        } else if (!line.empty()) {
          answer(chat, line);
        }
      } catch (const Error& error) {
        if (!interactive) throw;
        std::cerr << "gyre: " << error.what() << '\n';
      }
    }
  }

  static constexpr const char* kHelp =
      "Each line is a message. /reset starts again; /exit or the end of input leaves.";

  static ChatFormat own_format(const Path& folder) {
    try {
      return load_chat_format(folder);
    } catch (const Error& error) {
      fail("{}; --chatml uses plain ChatML regardless", error.what());
    }
  }

  static bool ask(std::string& line, bool interactive) {
    if (interactive) std::cerr << "\n> ";
    if (!std::getline(std::cin, line)) {
      if (interactive) std::cerr << '\n';
      return false;
    }
    if (line.ends_with('\r')) line.pop_back();
    return true;
  }

  void answer(Chat<float>& chat, const std::string& message) const {
    ProgressBar bar("reading");
    chat.say(message, std::ref(bar));
    TextGeneration<float>& reply = chat.reply(generating.options, generating.stops);
    for (const std::string& piece : reply) print_piece(piece);
    std::cout << std::endl;
    if (reply.stop_reason() == StopReason::max_tokens) std::cerr << "[cut short by --max-tokens]\n";
    if (reply.stop_reason() == StopReason::context_full)
      std::cerr << "[the context is full; /reset starts again]\n";
  }
};

}  // namespace gyre::cli
