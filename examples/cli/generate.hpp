#pragma once

#include <functional>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "gyre/text/generate_text.hpp"
#include "tokenize.hpp"

namespace gyre::cli {

inline void add_stop_strings(CLI::App& app, std::vector<std::string>& stops) {
  app.add_option("--stop", stops, "End before this text; may be given several times")
      ->allow_extra_args(false);
}

inline void print_pieces(TextGeneration<float>& text) {
  for (const std::string& piece : text) {
    require((std::cout << piece).flush().good(), "cannot write to standard output");
  }
}

struct GenerateCommand {
  Path model;
  std::optional<std::string> prompt;
  EncodeOptions encoding;
  GenerateOptions generation;
  std::vector<std::string> stops;
  RunOptions running;

  void declare(CLI::App& app) {
    add_model_path(app, model);
    app.add_option_function<std::string>(
        "--prompt", [this](const std::string& text) { prompt = text; },
        "The text to continue (default: standard input)");
    add_generate_options(app, generation);
    add_stop_strings(app, stops);
    add_encode_options(app, encoding);
    running.declare(app);
  }

  void run() const {
    const Tokenizer tokenizer = Tokenizer::load(model);
    if (!prompt && is_terminal(Stream::input)) std::cerr << "Type the prompt, then end the input (Ctrl-D).\n";
    const std::vector<Token> ids = tokenizer.encode(prompt ? *prompt : read_text("-"), encoding);
    require(!ids.empty(), "the prompt is empty; give --prompt TEXT, or text on standard input");

    ThreadPool pool(running.threads);
    Session session(load_model(model, running.weights, pool), running.session(pool));
    const Stopwatch reading;
    ProgressBar bar("reading the prompt");
    session.feed(ids, std::ref(bar));
    const std::string read = speed(std::ssize(ids), reading);

    const Stopwatch generating;
    TextGeneration text = generate_text(session, tokenizer, generation, stops);
    print_pieces(text);
    const std::string generated = speed(text.tokens().count(), generating);
    // Standard output gets the continuation alone, so its last line is ended on standard error.
    std::cerr << "\nprompt: " << read << "; stopped by " << name_of(text.stop_reason()) << " after "
              << generated << '\n';
  }

  static std::string speed(Index tokens, const Stopwatch& stopwatch) {
    const double rate = tokens == 0 ? 0 : static_cast<double>(tokens) / stopwatch.seconds();
    return grouped(tokens) + (tokens == 1 ? " token, " : " tokens, ") + fixed(rate, 1) + " tokens/s";
  }
};

}  // namespace gyre::cli
