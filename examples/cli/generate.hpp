#pragma once

#include <format>
#include <functional>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "background_load.hpp"
#include "generation_options.hpp"
#include "gyre/text/generate_text.hpp"
#include "tokenize.hpp"

namespace gyre::cli {

struct GenerateCommand {
  Path model;
  std::optional<std::string> prompt;
  bool json = false;
  EncodeOptions encoding;
  GenerationOptions generating;
  RunOptions running;

  void declare(CLI::App& app) {
    add_model_path(app, model);
    app.add_option_function<std::string>(
        "--prompt", [this](const std::string& text) { prompt = text; },
        "The text to continue (default: standard input)");
    generating.declare(app);
    add_json_flag(app, json);
    app.add_option("--logprobs", generating.options.top_logprobs,
                   "Add each token's log-probability, and this many likeliest alternatives")
        ->transform(at_least(0))
        ->needs("--json");
    add_encode_options(app, encoding);
    running.declare(app);
  }

  void run() const {
    const bool is_typed = !prompt && is_terminal(Stream::input);  // then no progress bar may get in the way
    ThreadPool pool(running.threads);
    std::optional<BackgroundLoad> loading;
    if (!is_typed) loading.emplace(model, running, pool);
    const Tokenizer tokenizer = Tokenizer::load(model);
    const GenerateOptions options = generating.for_tokenizer(tokenizer);
    if (is_typed) std::cerr << "Type the prompt, then end the input (Ctrl-D).\n";
    const std::vector<Token> ids = tokenizer.encode(prompt ? *prompt : read_text("-"), encoding);
    require(!ids.empty(), "the prompt is empty; give --prompt TEXT, or text on standard input");

    Session session(loading ? loading->get() : load_model(model, running, pool), running.session(pool));
    generating.print_seed(session.model());
    const Stopwatch reading;
    ProgressBar bar("reading the prompt");
    session.feed(ids, std::ref(bar));
    const std::string read = speed(std::ssize(ids), reading);

    const Stopwatch writing;
    TextGeneration text = generate_text(session, tokenizer, options, generating.stops);
    for (const std::string& piece : text) {
      if (!json) print_piece(piece);
    }
    const std::string written = speed(text.tokens().count(), writing);
    if (json) print_json(report(text, session.model()), -1);
    // Standard output gets the continuation alone, so its last line is ended on standard error.
    std::cerr << std::format("{}prompt: {}; stopped by {} after {}\n", json ? "" : "\n", read,
                             name_of(text.stop_reason()), written);
    if (options.constraint && text.stop_reason() != StopReason::complete) {
      std::cerr << "gyre: the text was cut short, so it may not fit its constraint\n";
    }
  }

  [[nodiscard]] Report report(const TextGeneration<float>& text, const Model& loaded) const {
    Report result{{"text", text.text()}, {"ids", text.ids()}, {"stop_reason", name_of(text.stop_reason())}};
    if (generating.samples(loaded)) result["seed"] = generating.options.sampling.seed;
    if (generating.options.top_logprobs) result["logprobs"] = Report::array();
    for (const auto& [chosen, top] : text.tokens().logprobs()) {
      Report step{{"id", chosen.token}, {"logprob", chosen.logprob}, {"top", Report::array()}};
      for (const auto& [token, logprob] : top) step["top"].push_back({{"id", token}, {"logprob", logprob}});
      result["logprobs"].push_back(step);
    }
    return result;
  }

  static std::string speed(Index tokens, const Stopwatch& stopwatch) {
    const double rate = tokens == 0 ? 0 : static_cast<double>(tokens) / stopwatch.seconds();
    return std::format("{} {}, {:.1f} tokens/s", grouped(tokens), tokens == 1 ? "token" : "tokens", rate);
  }
};

}  // namespace gyre::cli
