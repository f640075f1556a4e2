#pragma once

#include <format>
#include <functional>
#include <optional>
#include <string>

#include "gyre/analysis/throughput.hpp"
#include "gyre/simd/instruction_set.hpp"
#include "options.hpp"
#include "output.hpp"
#include "training_options.hpp"

namespace gyre::cli {

/// The sizes of the timed work, for `bench` and `compare`.
inline void add_workload_options(CLI::App& app, ThroughputOptions& work) {
  add_number(app, "--prompt", work.prompt, 0, "Tokens of the timed prompt; 0 skips it");
  add_number(app, "--generate", work.generate, 0, "Timed decoding steps; 0 skips them");
  add_number(app, "--repeats", work.repeats, 1, "Timed runs, of which the median counts");
}

inline Throughput time_model(const AnyModel& model, ThroughputOptions work, CacheFormat cache,
                             ThreadPool& pool) {
  ProgressBar bar("timing");
  work.cache = cache;
  work.pool = &pool;
  work.progress = std::ref(bar);
  return std::visit([&](const auto& either) { return measure_throughput(either, work); }, model);
}

struct BenchCommand {
  Path path;
  ThroughputOptions work;
  bool train = false;
  std::optional<Index> rank;
  RunOptions options;
  bool json = false;

  void declare(CLI::App& app) {
    add_model_path(app, path);
    add_workload_options(app, work);
    add_number(app, "--depth", work.depth, 0, "Tokens already cached when decoding starts");
    add_number(app, "--batch", work.batch, 1, "Sequences computed together");
    app.add_flag("--all-logits", work.all_logits, "Compute the prompt's logits at every position");
    auto* steps =
        app.add_flag("--train", train, "Time whole optimizer steps on --batch rows of --prompt tokens");
    add_optional(app, "--lora", rank, 1, "Train only a new adapter of this rank")->needs(steps);
    options.declare(app);
    add_json_flag(app, json);
  }

  void run() const {
    ThreadPool pool(options.threads);
    train ? time_training(pool) : time_inference(pool);
  }

  void time_training(ThreadPool& pool) const {
    TrainableOptions start = trainable_options(options, pool);
    if (rank) start.lora = {.rank = *rank};
    Trainable model = load_trainable(path, start);
    ProgressBar bar("timing");
    ThroughputOptions steps = work;
    steps.progress = std::ref(bar);
    const double rate = measure_training(model, steps);
    const std::string set(name_of(instruction_set()));
    if (json) {
      return print_json({{"train", rate},
                         {"instruction_set", set},
                         {"threads", pool.size()},
                         {"arithmetic", options.arithmetic_name()}});
    }
    print_table(
        {{"instruction set", set},
         {"threads", std::to_string(pool.size())},
         {"arithmetic", options.arithmetic_name()},
         {std::format("train {} x {}", work.batch, work.prompt), std::format("{:.1f} tokens/s", rate)}},
        Align::left);
  }

  void time_inference(ThreadPool& pool) const {
    const Stopwatch loading;
    const AnyModel model = load_any_model(path, options, pool);
    const double load_seconds = loading.seconds();
    const Throughput speed = time_model(model, work, options.cache, pool);

    const std::string set(name_of(instruction_set()));
    const RunOptions effective = options.in_effect_for(path);
    const std::string weights = effective.weights_name();
    const std::string cache = options.cache_name();
    if (json) {
      return print_json({{"prompt", speed.prompt},
                         {"decode", speed.decode},
                         {"instruction_set", set},
                         {"threads", pool.size()},
                         {"weights", weights},
                         {"weight_bytes", weight_bytes_of(model)},
                         {"arithmetic", effective.arithmetic_name()},
                         {"cache", cache},
                         {"cache_bytes_per_token", cache_bytes_of(model, options.cache)},
                         {"load_seconds", load_seconds}});
    }
    Table table{{"instruction set", set},
                {"threads", std::to_string(pool.size())},
                {"weights", weights + ", " + byte_size(weight_bytes_of(model))},
                {"arithmetic", effective.arithmetic_name()},
                {"cache", cache},
                {"load", fixed(load_seconds, 3) + " s"}};
    const auto add_rate = [&](const std::string& part, Index tokens, const std::string& note, double rate) {
      const std::string rows = work.batch > 1 ? std::format("{} x ", work.batch) : "";
      if (rate == 0) return;
      table.push_back(
          {std::format("{} {}{}{}", part, rows, tokens, note), std::format("{:.1f} tokens/s", rate)});
    };
    add_rate("prompt", work.prompt, work.all_logits ? ", all logits" : "", speed.prompt);
    add_rate("decode", work.generate, work.depth > 0 ? std::format(" after {}", work.depth) : "",
             speed.decode);
    print_table(table, Align::left);
  }
};

}  // namespace gyre::cli
