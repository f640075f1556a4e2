#pragma once

#include <optional>

#include "corpus.hpp"
#include "gyre/analysis/score.hpp"
#include "output.hpp"

namespace gyre::cli {

struct ScoreCommand {
  Path path;
  Corpus corpus;
  RunOptions options;
  bool json = false;

  void declare(CLI::App& app) {
    add_model_path(app, path);
    corpus.declare(app, "FILE")->required();
    options.declare(app);
    add_json_flag(app, json);
    app.footer("With rounded weights or an f16 cache, also prints the KL divergence from the exact model.");
  }

  void run() const {
    const auto tokens = corpus.tokens(read_text(corpus.path()), path);
    ThreadPool pool(options.threads);
    const Model model = load_model(path, options.weights, pool);
    const Model exact = options.weights == Weights::stored ? model : load_model(path, Weights::stored, pool);
    ProgressBar bar("scoring");
    const ReadOptions reading = corpus.options(model.config(), options.cache, pool, bar);
    const Score result = score(model, tokens, reading, options.lossy() ? &exact : nullptr);

    const Index window = corpus.window(model.config());
    Report report{{"tokens", tokens.size()},
                  {"window", window},
                  {"loss", result.loss},
                  {"perplexity", result.perplexity()}};
    Table table{{"tokens", grouped(std::ssize(tokens))},
                {"window", grouped(window)},
                {"loss", fixed(result.loss, 5) + " nats per token"},
                {"perplexity", fixed(result.perplexity(), 4)}};
    if (const auto& divergence = result.divergence) {
      report["reference_perplexity"] = divergence->reference_perplexity();
      report["kl_divergence"] = divergence->kl;
      report["top_token_agreement"] = divergence->agreement;
      table.push_back({"exact model's", fixed(divergence->reference_perplexity(), 4)});
      table.push_back({"KL divergence", fixed(divergence->kl, 7) + " nats per token"});
      table.push_back({"same top token", percent(divergence->agreement)});
    }
    json ? print_json(report) : print_table(table, Align::left);
  }
};

}  // namespace gyre::cli
