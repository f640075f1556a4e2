#pragma once

#include <array>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <string>
#include <system_error>

#include "corpus.hpp"
#include "gyre/analysis/heat_map.hpp"
#include "output.hpp"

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
    const auto tokens = corpus.tokens(read_text(corpus.path()), path);
    ThreadPool pool(options.threads);
    const Model model = load_model(path, options.weights, pool);
    ProgressBar bar("routing");
    const ExpertLoad load =
        expert_load(model, tokens, corpus.options(model.config(), options.cache, pool, bar));
    json ? print_json(report(load)) : print(load);
    if (!svg_path.empty()) write_svg(load);
  }

  void write_svg(const ExpertLoad& load) const {
    const std::string svg =
        heat_map_svg(load, "Expert load of " + short_name(path) + " on " + short_name(corpus.path()));
    std::ofstream file(svg_path, std::ios::binary);
    if (!(file << svg).flush())
      fail("cannot write {}: {}", svg_path.string(), std::generic_category().message(errno));
  }

  static Report report(const ExpertLoad& load) {
    Report layers = Report::array();
    for (const LayerLoad& layer : load.layers) {
      layers.push_back({{"layer", layer.layer},
                        {"counts", layer.counts},
                        {"peak_load", layer.peak_load()},
                        {"unused", layer.unused()}});
    }
    return {{"tokens", load.tokens}, {"layers", layers}};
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

  static void print(const ExpertLoad& load) {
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
    std::cout << "Share of each router's choices, over " << grouped(load.tokens)
              << " tokens; 1x is an even share.\n\n";
    print_table(table, as_bars ? Align::left : Align::right);
  }
};

}  // namespace gyre::cli
