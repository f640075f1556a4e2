#pragma once

#include <cmath>
#include <filesystem>
#include <format>
#include <optional>
#include <ostream>
#include <print>
#include <ranges>
#include <string>
#include <vector>

#include "output_file.hpp"
#include "training_options.hpp"

namespace gyre::cli {

/// `compare --train`.
struct TrainingComparison {
  Path data_path;
  Index seeds = CompareOptions().seeds;
  std::optional<Path> svg_path;
  TrainingOptions training;

  /// Returns the option that asks for it.
  CLI::Option* declare(CLI::App& app) {
    auto* asked =
        app.add_option("--train", data_path, "Train the six kinds on this data, as gyre train reads it")
            ->type_name("DATA");
    CLI::App& group = *app.add_option_group("With --train");
    add_number(group, "--seeds", seeds, 1, "Runs of each kind");
    group
        .add_option_function<std::string>(
            "--svg", [this](const std::string& path) { svg_path = path; },
            "The picture of the curves (default: compare.svg, if there is none yet)")
        ->type_name("FILE");
    training.declare(group);
    for (CLI::Option* each : group.get_options()) each->needs(asked);
    return asked;
  }

  void run(const Path& model, const Config& config, Index hidden, const RunOptions& options,
           bool json) const {
    const Path picture = svg_path.value_or("compare.svg");
    require(svg_path || !std::filesystem::exists(picture), "compare.svg exists; name the picture with --svg");
    const OutputFile file(picture, {model}, data_path);
    require(std::filesystem::is_directory(std::filesystem::absolute(picture).parent_path()),
            "cannot write {}: there is no such folder", picture.string());
    require(!std::filesystem::is_directory(picture), "cannot write {}: it is a folder", picture.string());
    ThreadPool pool(options.threads);
    CompareOptions compare{hidden, seeds, training.for_model(options, pool), training.run};
    const Dataset data = training.read(data_path, model, config);
    const Index runs = seeds * std::ssize(kFfnKinds);
    TrainingBar bar(runs * training.run.steps);
    Index done = 0;
    compare.run.progress = [&](const StepRecord& record) {
      const Index run = done / training.run.steps;
      bar.show(++done, record);
      if (record.step == training.run.steps) {
        bar.print(std::format("run {} of {}  {}  validation {:.3f}", run + 1, runs,
                              name_of(kFfnKinds.at(to_size(run) % kFfnKinds.size())),
                              record.validation_loss.value_or(0)));
      }
      return true;
    };
    const std::vector<KindResult> results = compare_kinds(config, data, compare);

    json ? print_json({{"models", report_of(results)}, {"svg", picture.string()}}) : print(results, picture);
    const std::vector curves(std::from_range, results | std::views::transform(&KindResult::curve));
    const std::string title = std::format("Validation loss on {}, the mean of {} seed{}",
                                          short_name(data_path), seeds, seeds > 1 ? "s" : "");
    file.write([&](std::ostream& stream) { stream << loss_curves_svg(curves, title); });
  }

 private:
  static Report report_of(const std::vector<KindResult>& results) {
    const auto or_null = [](std::optional<double> value) { return value ? Report(*value) : Report(); };
    Report rows = Report::array();
    for (const KindResult& result : results) {
      rows.push_back({{"name", name_of(result.kind)},
                      {"parameter_counts", cli::report_of(result.counts)},
                      {"validation_loss", result.mean_loss()},
                      {"spread", or_null(result.spread())},
                      {"losses", result.losses},
                      {"train", result.tokens_per_second},
                      {"peak_load", or_null(result.peak_load)}});
    }
    return rows;
  }

  static void print(const std::vector<KindResult>& results, const Path& picture) {
    Table table{{"kind", "total", "active", "validation loss", "tokens/s", "peak load"}};
    for (const KindResult& result : results) {
      const std::optional spread = result.spread();
      table.push_back({std::string(name_of(result.kind)), grouped(result.counts.total),
                       grouped_range(result.counts.active_min, result.counts.active_max),
                       fixed(result.mean_loss(), 3) + (spread ? " ± " + fixed(*spread, 3) : ""),
                       grouped(std::llround(result.tokens_per_second)),
                       result.peak_load ? fixed(*result.peak_load, 2) + 'x' : "-"});
    }
    print_table(table);
    std::println(
        "\n± is the standard deviation over seeds. Peak load is the busiest expert's, over an even share.\n"
        "The curves are in {}.",
        picture.string());
  }
};

}  // namespace gyre::cli
