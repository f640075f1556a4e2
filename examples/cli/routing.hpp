#pragma once

#include <array>
#include <cmath>
#include <format>
#include <optional>
#include <print>
#include <string>

#include "corpus.hpp"
#include "gyre/analysis/heat_map.hpp"
#include "output.hpp"
#include "output_file.hpp"

namespace gyre::cli {

struct RoutingCommand {
  static constexpr Index kMostColumns = 8;  // more experts than this are drawn as bars

  Path path;
  Corpus corpus;
  Path svg_path;
  RunOptions options;
  bool json = false;

  void declare(CLI::App& app) {
    add_model_path(app, path);
    corpus.declare(app, "FILE")->required();
    app.add_option("--svg", svg_path, "Also write a heat map to this file")->type_name("FILE");
    options.declare(app);
    add_json_flag(app, json);
  }

  void run() const {
    std::optional<OutputFile> picture;
    if (!svg_path.empty()) picture = OutputFile(svg_path, {path, options.adapter}, corpus.path());
    const Reading reading = corpus.read({path});
    ThreadPool pool(options.threads);
    const Model model = load_model(path, options, pool);
    ProgressBar bar("routing");
    const ExpertLoad load =
        expert_load(model, reading.passages.front().tokens, reading.options(options.cache, pool, bar));
    if (picture) {
      const auto title = std::format("Expert load of {} on {}", short_name(path), short_name(corpus.path()));
      picture->write([&](std::ostream& file) { file << heat_map_svg(load, title); });
    }
    json ? print_json(report(load, reading)) : print(load, reading);
  }

  static Report report(const ExpertLoad& load, const Reading& reading) {
    Report layers = Report::array();
    for (const LayerLoad& layer : load.layers) {
      layers.push_back({{"layer", layer.layer},
                        {"counts", layer.counts},
                        {"peak_load", layer.peak_load()},
                        {"unused", layer.unused()}});
    }
    Report report = reading.report();
    report["tokens"] = load.tokens;
    report["layers"] = layers;
    return report;
  }

  /// One character an expert, as high as its load against the layer's busiest.
  static std::string bars(const LayerLoad& layer) {
    constexpr std::array kBars{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    std::string text;
    for (Index expert = 0; expert < layer.experts(); ++expert) {
      text +=
          kBars.at(static_cast<std::size_t>(std::ceil(layer.relative_load(expert) / layer.peak_load() * 8)));
    }
    return text;
  }

  static void print(const ExpertLoad& load, const Reading& reading) {
    const Index experts = load.most_experts();
    const bool as_bars = experts > kMostColumns;
    Table table{{"layer", "busiest", "unused"}};
    if (as_bars) table.front().push_back("experts 0 to " + std::to_string(experts - 1));
    for (Index i = 0; !as_bars && i < experts; ++i) table.front().push_back("expert " + std::to_string(i));
    for (const LayerLoad& layer : load.layers) {
      table.push_back(
          {std::to_string(layer.layer), fixed(layer.peak_load(), 2) + 'x', std::to_string(layer.unused())});
      if (as_bars) table.back().push_back(bars(layer));
      for (Index i = 0; !as_bars && i < layer.experts(); ++i) table.back().push_back(percent(layer.share(i)));
    }
    std::println("Share of each router's choices, over {} tokens; 1x is an even share.",
                 grouped(load.tokens));
    std::println("Read {}.\n", reading.in_words());
    print_table(table, as_bars ? Align::left : Align::right);
  }
};

}  // namespace gyre::cli
