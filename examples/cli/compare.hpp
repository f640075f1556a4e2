#pragma once

#include <string>
#include <vector>

#include "bench.hpp"
#include "corpus.hpp"
#include "gyre/analysis/architecture.hpp"
#include "output.hpp"

namespace gyre::cli {

struct CompareCommand {
  std::vector<Path> paths;
  Corpus corpus;
  Index hidden = 0;
  ThroughputOptions work{.prompt = 256, .generate = 32, .repeats = 3};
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
    app.parse_complete_callback([this] {
      if (paths.size() == 1 && !corpus.path().empty()) {
        throw CLI::ValidationError("--file", "needs several models; for one, use gyre score");
      }
      if (paths.size() > 1 && hidden > 0) throw CLI::ValidationError("--hidden", "needs a single config");
    });
  }

  void run() const {
    ThreadPool pool(options.threads);
    const Report rows = paths.size() == 1 ? compare_kinds(pool) : compare_checkpoints(pool);
    json ? print_json({{"models", rows}}) : print(rows);
  }

  [[nodiscard]] Report measure(const std::string& name, const Model& model, ThreadPool& pool) const {
    const Config& config = model.config();
    const Throughput speed = time_model(model, work, options.cache, pool);
    return {{"name", name},
            {"d_model", config.d_model},
            {"widths", config.blocks.empty() ? std::vector<Index>() : config.blocks.back().ffn.widths},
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
      const Model model(with_ffn(config, kind, width), /*seed=*/1,
                        {.weights = options.weights, .pool = &pool});
      rows.push_back(measure(std::string(name_of(kind)), model, pool));
    }
    return rows;
  }

  [[nodiscard]] Report compare_checkpoints(ThreadPool& pool) const {
    const std::string text = corpus.path().empty() ? "" : read_text(corpus.path());
    Report rows = Report::array();
    for (const Path& path : paths) {
      const Model model = load_model(path, options.weights, pool);
      const auto same_name = [&](const Path& other) { return short_name(other) == short_name(path); };
      const bool ambiguous = std::count_if(paths.begin(), paths.end(), same_name) > 1;
      rows.push_back(measure(ambiguous ? path.string() : short_name(path), model, pool));
      if (corpus.path().empty()) continue;
      const auto tokens = corpus.tokens(text, path);
      ProgressBar bar("scoring");
      rows.back()["tokens"] = tokens.size();
      rows.back()["perplexity"] =
          score(model, tokens, corpus.options(model.config(), options.cache, pool, bar)).perplexity();
    }
    return rows;
  }

  void print(const Report& rows) const {
    const bool scored = !corpus.path().empty();
    Table table{{paths.size() == 1 ? "kind" : "model", "width", "ffn widths", "total", "active", "prompt/s",
                 "decode/s"}};
    if (scored) table.front().insert(table.front().end(), {"tokens", "perplexity"});
    const auto rate = [](double value) { return value > 0 ? grouped(std::llround(value)) : "-"; };
    for (const Report& row : rows) {
      const Report& counts = row["parameter_counts"];
      table.push_back({row["name"], grouped(row["d_model"]), list_widths(row["widths"]),
                       grouped(counts["total"]), grouped_range(counts["active_min"], counts["active_max"]),
                       rate(row["prompt"]), rate(row["decode"])});
      if (scored)
        table.back().insert(table.back().end(), {grouped(row["tokens"]), fixed(row["perplexity"], 3)});
    }
    print_table(table);
  }
};

}  // namespace gyre::cli
