#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "gyre/analysis/windows.hpp"

namespace gyre {

/// How often one layer's router chose each routed expert. A shared expert takes every token and is left out.
struct LayerLoad {
  Index layer = 0;
  std::vector<Index> counts = {};  // they sum to tokens * top_k

  [[nodiscard]] Index experts() const { return std::ssize(counts); }
  [[nodiscard]] Index unused() const { return std::ranges::count(counts, 0); }

  /// Of all the layer's choices.
  [[nodiscard]] double share(Index expert) const {
    const Index choices = std::ranges::fold_left(counts, Index{0}, std::plus());
    return static_cast<double>(counts.at(to_size(expert))) /
           static_cast<double>((std::max)(choices, Index{1}));
  }

  /// 1 is an even share.
  [[nodiscard]] double relative_load(Index expert) const {
    return share(expert) * static_cast<double>(experts());
  }
  [[nodiscard]] double peak_load() const {
    return relative_load(std::ranges::max_element(counts) - counts.begin());
  }
};

/// What `expert_load` counted.
struct ExpertLoad {
  Index tokens = 0;
  std::vector<LayerLoad> layers = {};  // those with a router
  Index window = 0;                    // that the tokens were read in

  [[nodiscard]] Index most_experts() const {
    Index most = 0;
    for (const LayerLoad& layer : layers) most = (std::max)(most, layer.experts());
    return most;
  }
};

/// Runs a model over `tokens` and counts its routers' choices. Throws if an activation is not finite.
template <class Scalar>
ExpertLoad expert_load(const Transformer<Scalar>& model, std::span<const Token> tokens,
                       const ReadOptions& options = {}) {
  const Config& config = model.config();
  ExpertLoad load{.window = detail::window_of(options, config)};
  for (Index layer = 0; layer < config.layers(); ++layer) {
    const FfnConfig* ffn = config.blocks[to_size(layer)].sparse_ffn();
    if (ffn != nullptr) load.layers.push_back({layer, std::vector<Index>(to_size(ffn->routed_experts()))});
  }
  require(!load.layers.empty(), "the model has no router: all its layers are dense");
  require(!tokens.empty(), "there are no tokens to route");
  require_in_vocabulary(tokens, config.vocab_size);

  auto cache = model.make_cache(1, {.format = options.cache});
  Workspace workspace(options.pool);
  const auto visit = [&](Index /*start*/, std::span<const Token> chunk, bool opens_window) {
    if (opens_window) cache.front().clear();
    const auto output = model.forward(
        view_of(chunk.data(), 1, std::ssize(chunk)),
        {.cache = &cache, .collect_routing = true, .hidden_states = true, .workspace = &workspace});
    detail::require_finite_outputs(output.hidden);
    for (std::size_t layer = 0; layer < load.layers.size(); ++layer) {
      for (const Token expert : output.routing[layer].reshaped())
        ++load.layers[layer].counts[to_size(expert)];
    }
    load.tokens += std::ssize(chunk);
  };
  detail::for_each_chunk(tokens, load.window, options.progress, visit);
  return load;
}

}  // namespace gyre
