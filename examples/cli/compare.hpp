#pragma once

#include <algorithm>
#include <optional>
#include <print>
#include <string>
#include <vector>

#include "bench.hpp"
#include "compare_training.hpp"
#include "corpus.hpp"
#include "gyre/analysis/architecture.hpp"
#include "output.hpp"
#include "score.hpp"

namespace gyre::cli {

struct CompareCommand {
  std::vector<Path> paths;
  Corpus corpus;
  Index hidden = 0;
  ThroughputOptions work{.prompt = 256, .generate = 32, .repeats = 3};
  TrainingComparison training;
  RunOptions options;
  bool json = false;

  void declare(CLI::App& app) {
    app.add_option("MODEL", paths,
                   "One model or config.json, for the six feed-forward kinds; or several models")
        ->required()
        ->type_name("");
    app.add_option("--hidden", hidden, "The kinds' budget, as a dense layer's width (default: the config's)")
        ->transform(at_least(1));
    corpus.declare(app, "--file");
    add_workload_options(app, work);
    options.declare(app);
    add_json_flag(app, json);
    const CLI::Option* train = training.declare(app);
    app.parse_complete_callback([this, train] {
      if (paths.size() > 1 && train->count() > 0)
        throw CLI::ValidationError("--train", "needs a single config");
      if (train->count() > 0 && training.data_path.empty())
        throw CLI::ValidationError("--train", "needs a file");
      if (paths.size() == 1 && !options.adapter.empty())
        throw CLI::ValidationError("--adapter", "needs several models");
      if (paths.size() == 1 && !corpus.path().empty()) {
        throw CLI::ValidationError("--file", "needs several models; for one, use gyre score");
      }
      if (paths.size() > 1 && hidden > 0) throw CLI::ValidationError("--hidden", "needs a single config");
    });
  }

  void run() const {
    if (!training.data_path.empty()) {
      const Config config = read_config(paths.front());
      return training.run(paths.front(), config, budget(config), options, json);
    }
    ThreadPool pool(options.threads);
    std::optional<Reading> reading;
    if (!corpus.path().empty()) reading = corpus.read(paths);
    Report report = reading ? reading->report() : Report();
    report["models"] = paths.size() == 1 ? compare_kinds(pool) : compare_checkpoints(reading, pool);
    json ? print_json(report) : print(report["models"], reading);
  }

  [[nodiscard]] Report measure(const std::string& name, const Model& model, ThreadPool& pool) const {
    const Config& config = model.config();
    const Throughput speed = time_model(model, work, options.cache, pool);
    return {{"name", name},
            {"d_model", config.d_model},
            {"widths", config.blocks.empty() ? std::vector<Index>() : config.blocks.back().ffn().widths},
            {"parameter_counts", report_of(model.parameter_counts())},
            {"prompt", speed.prompt},
            {"decode", speed.decode}};
  }

  /// A native config states its budget, which the widths alone do not give back for every kind.
  [[nodiscard]] Index budget(const Config& config) const {
    if (hidden > 0) return hidden;
    const Path& path = paths.front();
    const Path file = path.extension() == ".json" ? path : model_folder(path) / "config.json";
    const auto stated = std::filesystem::exists(file) ? read_request(file)["hidden"] : nlohmann::json();
    return stated.is_number() ? stated.get<Index>() : dense_equivalent_width(config);
  }

  /// With fresh weights, so routers spread their tokens much as a balanced one would.
  [[nodiscard]] Report compare_kinds(ThreadPool& pool) const {
    const Config config = read_config(paths.front());
    const Index width = budget(config);
    Report rows = Report::array();
    for (const FfnKind kind : kFfnKinds) {
      const Model model(with_ffn(config, kind, width), /*seed=*/1, options.build(pool));
      rows.push_back(measure(std::string(name_of(kind)), model, pool));
    }
    return rows;
  }

  [[nodiscard]] Report compare_checkpoints(const std::optional<Reading>& reading, ThreadPool& pool) const {
    Report rows = Report::array();
    for (std::size_t i = 0; i < paths.size(); ++i) {
      const Path& path = paths[i];
      const Model model = load_model(path, options, pool);
      const auto same_name = [&](const Path& other) { return short_name(other) == short_name(path); };
      const bool ambiguous = std::ranges::count_if(paths, same_name) > 1;
      rows.push_back(measure(ambiguous ? path.string() : short_name(path), model, pool));
      if (!reading) continue;
      const Passage& passage = reading->passages[i];
      ProgressBar bar("scoring");
      rows.back().update(
          report_of(score(model, passage.tokens, reading->options(options.cache, pool, bar)), passage));
    }
    return rows;
  }

  void print(const Report& rows, const std::optional<Reading>& reading) const {
    Table table{{paths.size() == 1 ? "kind" : "model", "width", "ffn widths", "total", "active", "prompt/s",
                 "decode/s"}};
    if (reading) table.front().insert(table.front().end(), {"tokens", "perplexity", "bits per byte"});
    const auto rate = [](double value) { return value > 0 ? grouped(std::llround(value)) : "-"; };
    for (const Report& row : rows) {
      const Report& counts = row["parameter_counts"];
      table.push_back({row["name"], grouped(row["d_model"]), list_widths(row["widths"]),
                       grouped(counts["total"]), grouped_range(counts["active_min"], counts["active_max"]),
                       rate(row["prompt"]), rate(row["decode"])});
      if (!reading) continue;
      table.back().insert(table.back().end(), {grouped(row["tokens"]), with_error(row, "perplexity", 3),
                                               with_error(row, "bits_per_byte", 4)});
    }
    print_table(table);
    if (!reading) return;
    std::println("\nRead {}. ± is one standard error.", reading->in_words());
    const auto differs = [&](const Passage& passage) {
      return passage.tokens != reading->passages[0].tokens;
    };
    if (std::ranges::any_of(reading->passages, differs)) {
      std::println("The tokenizers differ, so compare bits per byte, not perplexity.");
    }
  }
};

}  // namespace gyre::cli
