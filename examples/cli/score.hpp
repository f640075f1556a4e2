#pragma once

#include <format>
#include <string>

#include "corpus.hpp"
#include "gyre/analysis/score.hpp"
#include "output.hpp"

namespace gyre::cli {

/// A figure that is unknown is left out.
inline Report report_of(const Score& result, const Passage& passage) {
  Report report{{"tokens", passage.tokens.size()}};
  const auto add = [&](const std::string& key, double value, double error) {
    report[key] = value;
    if (result.predictions > 1) report[key + "_error"] = error;
  };
  add("loss", result.loss, result.loss_error);
  add("perplexity", result.perplexity(), result.perplexity_error());
  if (const Index bytes = passage.predicted_bytes.value_or(0); bytes > 0) {
    report["bytes"] = bytes;
    add("bits_per_byte", result.bits_per_byte(bytes), result.bits_per_byte_error(bytes));
  }
  return report;
}

/// One figure of such a report, as "2.31 ± 0.04".
inline std::string with_error(const Report& report, const std::string& key, int decimals) {
  if (!report.contains(key)) return "-";
  const std::string value = fixed(report[key], decimals);
  return report.contains(key + "_error") ? value + " ± " + fixed(report[key + "_error"], decimals) : value;
}

struct ScoreCommand {
  Path path;
  Path reference_path;
  Corpus corpus;
  RunOptions options;
  bool json = false;

  void declare(CLI::App& app) {
    add_model_path(app, path);
    corpus.declare(app, "FILE")->required();
    app.add_option("--reference", reference_path,
                   "The exact model to compare with, such as a quantized one's source")
        ->type_name("MODEL");
    options.declare(app);
    add_json_flag(app, json);
    app.footer(
        "With anything rounded, also prints the KL divergence from the exact model. A quantized folder needs "
        "--reference for that.");
  }

  [[nodiscard]] bool is_saved_quantized() const { return Checkpoint(path).weights() != Weights::stored; }

  /// None if nothing is rounded, or if the exact weights are not at hand.
  [[nodiscard]] std::optional<Model> reference_for(const Model& model, ThreadPool& pool) const {
    const RunOptions exact{.adapter = options.adapter, .context_length = options.context_length};
    if (!reference_path.empty()) return load_model(reference_path, exact, pool);
    if (!options.lossy() || is_saved_quantized()) return std::nullopt;
    return options.rounds_model() ? load_model(path, exact, pool) : model;
  }

  void run() const {
    const Reading reading = corpus.read({path});
    const Passage& passage = reading.passages.front();
    ThreadPool pool(options.threads);
    RunOptions own = options;
    if (!reference_path.empty() && is_saved_quantized()) own.adapter.clear();  // it was merged in
    const Model model = load_model(path, own, pool);
    const std::optional<Model> exact = reference_for(model, pool);
    ProgressBar bar("scoring");
    const Score result =
        score(model, passage.tokens, reading.options(options.cache, pool, bar), exact ? &*exact : nullptr);

    Report report = reading.report();
    report.update(report_of(result, passage));
    Table table{{"read", reading.in_words()},
                {"tokens", grouped(std::ssize(passage.tokens))},
                {"loss", with_error(report, "loss", 5) + " nats per token"},
                {"perplexity", with_error(report, "perplexity", 4)}};
    if (!reading.as_ids) table.push_back({"bits per byte", with_error(report, "bits_per_byte", 4)});
    if (const auto& divergence = result.divergence) {
      report["reference_perplexity"] = divergence->reference_perplexity();
      report["kl_divergence"] = divergence->kl;
      report["top_token_agreement"] = divergence->agreement;
      table.push_back({"exact perplexity", fixed(divergence->reference_perplexity(), 4)});
      table.push_back({"KL divergence", std::format("{:.7f} nats per token", divergence->kl)});
      table.push_back({"same top token", percent(divergence->agreement)});
    }
    json ? print_json(report) : print_table(table, Align::left);
  }
};

}  // namespace gyre::cli
