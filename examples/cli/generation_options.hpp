#pragma once

#include <CLI/CLI.hpp>
#include <iostream>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "gyre/text/constraint/compiler.hpp"
#include "gyre/text/tokenizer/tokenizer.hpp"
#include "input.hpp"
#include "options.hpp"

namespace gyre::cli {

/// What `generate` and `chat` both take: length, sampling, stop strings and constraints.
struct GenerationOptions {
  GenerateOptions options = {};
  std::vector<std::string> stops = {};
  std::optional<Path> schema = {};
  std::optional<std::string> regex = {};
  std::vector<std::string> choices = {};

  void declare(CLI::App& app) {
    add_number(app, "--max-tokens", options.max_tokens, 0, "The most tokens to generate");
    declare_sampling(app, options.sampling);
    app.add_flag_callback(
        "--no-drafting", [this] { options.drafting = false; }, "One token a pass; changes only the speed");
    add_repeated(app, "--stop", stops, "End before this text; may be given several times");
    app.add_option_function<Path>(
           "--schema", [this](const Path& file) { schema = file; }, "Write JSON that fits this JSON Schema")
        ->type_name("FILE");
    app.add_option_function<std::string>(
           "--regex", [this](const std::string& pattern) { regex = pattern; },
           "Write a match of this pattern")
        ->excludes("--schema");
    add_repeated(app, "--choice", choices, "Write one of these texts; give it once for each")
        ->excludes("--schema", "--regex");
  }

  /// `options`, with any constraint compiled for this tokenizer.
  [[nodiscard]] GenerateOptions for_tokenizer(const Tokenizer& tokenizer) const {
    GenerateOptions result = options;
    if (schema) result.constraint = ConstraintCompiler(tokenizer).json_schema(read_text(*schema));
    if (regex) result.constraint = ConstraintCompiler(tokenizer).regex(*regex);
    if (!choices.empty()) result.constraint = ConstraintCompiler(tokenizer).choice(choices);
    return result;
  }

  [[nodiscard]] bool samples(const Model& model) const {
    return with_defaults(options.sampling, model.config().generation).effective_temperature() > 0;
  }

  void print_seed(const Model& model) const {
    if (samples(model)) std::cerr << "seed: " << options.sampling.seed << '\n';
  }

  static void declare_sampling(CLI::App& app, SamplingOptions& sampling) {
    const auto add = [&](const char* name, auto& value, const char* help) {
      app.add_option(name, value, help)
          ->transform(at_least(0))
          ->group("Sampling (by default, as the model's)");
    };
    add("--temperature", sampling.temperature, "0 always takes the likeliest token");
    add("--top-k", sampling.top_k, "Draw from this many likeliest tokens; 0 for all");
    add("--top-p", sampling.top_p, "Draw from the likeliest that sum to this, up to 1");
    add("--min-p", sampling.min_p, "Skip tokens below this share of the likeliest, up to 1");
    add("--repetition-penalty", sampling.repetition_penalty, "Above 1 discourages repeats");
    add("--seed", sampling.seed, "The same seed gives the same text (default: a fresh one)");
    sampling.seed = std::random_device()();
    app.parse_complete_callback([&sampling] {
      try {
        validate(sampling);
      } catch (const Error& error) {
        throw CLI::ValidationError(error.what());
      }
    });
  }
};

/// Shows a piece of a stream at once, and ends the stream if nobody reads it.
inline void print_piece(const std::string& piece) {
  require((std::cout << piece).flush().good(), "cannot write to standard output");
}

}  // namespace gyre::cli
