#pragma once

#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "gyre/text/embed.hpp"
#include "line_reader.hpp"
#include "options.hpp"
#include "output.hpp"

namespace gyre::cli {

struct ClassifyCommand {
  Path model_path;
  Path text_path;
  std::optional<std::string> query;
  RunOptions options;

  void declare(CLI::App& app) {
    add_model_path(app, model_path);
    app.add_option("FILE", text_path, "UTF-8, a text on each line; - for standard input")
        ->required()
        ->type_name("");
    app.add_option_function<std::string>(
        "--query", [this](const std::string& text) { query = text; },
        "Classify the pairs of this and each line");
    options.declare(app);
  }

  void run() const {
    LineReader reader(text_path);
    ThreadPool pool(options.threads);
    ProgressBar loading("loading");
    const Classifier classifier(model_path, options.load(pool, loading));
    ProgressBar bar("classifying");
    auto lines = reader | std::views::transform([&](const std::string& line) {
                   reader.report(bar);
                   return line;
                 });
    const std::vector<Prediction> all =
        query ? classifier.classify_pairs(std::views::zip(std::views::repeat(*query), lines), {.pool = &pool})
              : classifier.classify(lines, {.pool = &pool});
    bar.wipe();
    Report predictions = Report::array();
    for (const auto& [label, score, scores, logits, truncated] : all)
      predictions.push_back(
          {{"label", label}, {"score", score}, {"logits", logits}, {"truncated", truncated}});
    print_json({{"labels", classifier.labels()}, {"predictions", predictions}}, -1);
  }
};

}  // namespace gyre::cli
