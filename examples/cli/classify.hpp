#pragma once

#include <format>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "gyre/text/embed.hpp"
#include "json_array.hpp"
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
    add_lines_path(app, text_path);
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
    JsonList list(std::format(R"({{"labels":{},"predictions":)", Report(classifier.labels()).dump()));
    constexpr Index kLinesAtOnce = 256;
    for (auto some : reader | std::views::chunk(kLinesAtOnce)) {
      const std::vector<Prediction> predictions =
          query
              ? classifier.classify_pairs(std::views::zip(std::views::repeat(*query), some), {.pool = &pool})
              : classifier.classify(some, {.pool = &pool});
      for (const auto& [label, score, scores, logits, truncated] : predictions)
        list.next() << Report{
            {"label", label}, {"score", score}, {"logits", logits}, {"truncated", truncated}};
      reader.report(bar);
    }
    list.close() << "}\n";
  }
};

}  // namespace gyre::cli
