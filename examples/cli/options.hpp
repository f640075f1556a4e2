#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gyre/generate/session.hpp"
#include "gyre/io/load.hpp"
#include "progress.hpp"

namespace gyre::cli {

using Model = Transformer<float>;
using Path = std::filesystem::path;

inline const std::vector<std::string> kWeightsNames{"stored", "q8", "q6", "q4"};  // in the enums' order
inline const std::vector<std::string> kArithmeticNames{"exact", "bf16"};
inline const std::vector<std::string> kCacheNames{"f32", "f16"};

/// For `Option::transform`. Also drops leading zeros, after which CLI11 would read octal.
inline CLI::Validator at_least(int low) {
  const auto check = [low](std::string& text) {
    while (text.starts_with('0') && text[1] >= '0' && text[1] <= '9') text.erase(0, 1);
    const bool valid = std::strtod(text.c_str(), nullptr) >= low;
    return valid ? "" : "expected a number from " + std::to_string(low) + " up, not " + text;
  };
  return {check, ""};
}

/// An option that takes a number from `low` up, and shows its default.
template <class Number>
CLI::Option* add_number(CLI::App& app, const char* name, Number& value, int low, const char* help) {
  return app.add_option(name, value, help)->transform(at_least(low))->capture_default_str();
}

/// An option that leaves `value` empty unless it is given.
template <class Number>
CLI::Option* add_optional(CLI::App& app, const char* name, std::optional<Number>& value, int low,
                          const char* help) {
  return app.add_option_function<Number>(
                name, [&value](Number given) { value = given; }, help)
      ->transform(at_least(low));
}

/// An option that takes one of `names`, which are in the enum's order, from the `first` on.
template <class Enum>
CLI::Option* add_choice(CLI::App& app, const char* name, Enum& value, const std::vector<std::string>& names,
                        const char* help, int first = 0) {
  const auto set = [&](const std::string& chosen) {
    value = static_cast<Enum>(std::find(names.begin(), names.end(), chosen) - names.begin());
  };
  const std::vector offered(names.begin() + first, names.end());
  std::string choices;
  for (const std::string& choice : offered) choices += (choices.empty() ? "" : "|") + choice;
  const auto known = CLI::IsMember(offered).description("");
  return app.add_option_function<std::string>(name, set, help)->check(known)->type_name(choices);
}

/// An option that may be given several times. CLI11's own lists would take "[a,b]" apart.
inline CLI::Option* add_repeated(CLI::App& app, const char* name, std::vector<std::string>& values,
                                 const char* help) {
  const auto add = [&values](const std::string& value) { values.push_back(value); };
  return app.add_option_function<std::string>(name, add, help)->trigger_on_parse();
}

inline void add_model_path(CLI::App& app, Path& path) {
  const auto refuse_lone_adapter =
      [](const Path& given) {  // or the first complaint would be of its tokenizer
        if (detail::is_folder(given) && detail::holds_adapter(given)) detail::config_alone(given);
      };
  app.add_option("MODEL", path, "A model's folder, or a checkpoint file")
      ->required()
      ->type_name("")
      ->each(refuse_lone_adapter);
}

inline void add_json_flag(CLI::App& app, bool& json) { app.add_flag("--json", json, "Print JSON"); }

inline void add_threads(CLI::App& app, int& threads) {
  add_number(app, "--threads", threads, 1, "Threads to compute on");
}

inline void add_adapter_path(CLI::App& app, Path& adapter) {
  app.add_option("--adapter", adapter, "A LoRA adapter as PEFT saves it")
      ->check(CLI::ExistingPath.description(""))
      ->type_name("DIR");
}

/// The options that every command that runs a model takes.
struct RunOptions {
  int threads = default_thread_count();
  Weights weights = Weights::stored;
  Arithmetic arithmetic = Arithmetic::exact;
  CacheFormat cache = CacheFormat::full;
  Path adapter = {};
  std::optional<Index> context_length = {};

  void declare(CLI::App& app) {
    add_threads(app, threads);
    add_choice(app, "--weights", weights, kWeightsNames, "Keep weights as stored (default), or round them");
    add_choice(app, "--arithmetic", arithmetic, kArithmeticNames,
               "Multiply stored weights exactly (default), or in bfloat16");
    add_choice(app, "--cache", cache, kCacheNames, "Precision of cached keys and values (default f32)");
    add_optional(app, "--context-length", context_length, 1,
                 "In place of the model's; long RoPE then takes its long factors");
    add_adapter_path(app, adapter);
  }

  /// These options, with the format that a quantized model was saved in.
  [[nodiscard]] RunOptions in_effect_for(const Path& model) const {
    RunOptions effective = *this;
    if (weights == Weights::stored) effective.weights = Checkpoint(model).weights();
    return effective;
  }

  [[nodiscard]] std::string weights_name() const { return std::string(name_of(weights)); }
  [[nodiscard]] std::string arithmetic_name() const {
    const Arithmetic in_use = weights == Weights::stored ? arithmetic : Arithmetic::exact;
    return kArithmeticNames.at(static_cast<std::size_t>(in_use));
  }
  [[nodiscard]] std::string cache_name() const { return kCacheNames.at(static_cast<std::size_t>(cache)); }
  [[nodiscard]] bool rounds_model() const {
    return weights != Weights::stored || arithmetic != Arithmetic::exact;
  }
  [[nodiscard]] bool lossy() const { return rounds_model() || cache != CacheFormat::full; }
  [[nodiscard]] BuildOptions build(ThreadPool& pool) const { return {weights, &pool, arithmetic}; }
  [[nodiscard]] SessionOptions session(ThreadPool& pool) const {
    return {.pool = &pool, .cache = {.format = cache}};
  }
  [[nodiscard]] LoadOptions load(ThreadPool& pool, ProgressBar& bar) const {
    return {.weights = weights,
            .pool = &pool,
            .progress = std::ref(bar),
            .arithmetic = arithmetic,
            .adapter = adapter,
            .context_length = context_length};
  }
};

inline Model load_model(const Path& path, const RunOptions& run, ThreadPool& pool) {
  ProgressBar bar("loading");
  return load(path, run.load(pool, bar));
}

/// For the commands that take encoders too.
using AnyModel = std::variant<Model, Encoder<float>>;

inline AnyModel load_any_model(const Path& path, const RunOptions& run, ThreadPool& pool) {
  ProgressBar bar("loading");
  const LoadOptions options = run.load(pool, bar);
  const Checkpoint checkpoint(path, options);
  if (checkpoint.config().encoder) return load_encoder(checkpoint, options);
  return load(checkpoint, options);
}

inline const Config& config_of(const AnyModel& model) {
  return std::visit([](const auto& either) -> const Config& { return either.config(); }, model);
}

inline Index weight_bytes_of(const AnyModel& model) {
  return std::visit([](const auto& either) { return either.weight_bytes(); }, model);
}

/// An encoder has no cache.
inline Index cache_bytes_of(const AnyModel& model, CacheFormat format) {
  const auto* decoder = std::get_if<Model>(&model);
  return decoder != nullptr ? decoder->cache_bytes_per_token(format) : 0;
}

}  // namespace gyre::cli
