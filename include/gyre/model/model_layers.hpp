#pragma once

#include <format>
#include <optional>
#include <string>
#include <vector>

#include "gyre/model/block.hpp"
#include "gyre/model/config.hpp"

namespace gyre::detail {

/// All of a decoder's layers, in the order of their parameters.
template <Real Scalar>
struct ModelLayers {
  Linear<Scalar> embedding;  // packed as a head, so that a tied one is held once
  Linear<Scalar> positions;  // has no weights unless they are learned
  std::optional<LayerInputs<Scalar>> layer_inputs;
  std::vector<Block<Scalar>> blocks;
  Norm<Scalar> norm;
  Linear<Scalar> head;
};

/// A small embedding, which is never rounded. With no rows, it has no weights.
template <Real Scalar>
Linear<Scalar> read_table(const std::string& name, Index rows, Index width, WeightReader<Scalar>& weights) {
  if (rows == 0) return {};
  return weights.linear(name, rows, width, /*bias=*/false, Part::embedding, Precision::stored);
}

template <Real Scalar>
std::vector<Block<Scalar>> read_blocks(const Config& config, WeightReader<Scalar>& weights) {
  std::vector<Block<Scalar>> blocks;
  for (const BlockConfig& block : config.blocks) {
    const Index layer = std::ssize(blocks);
    blocks.emplace_back(block, config.d_model, weights, std::format("blocks.{}.", layer),
                        config.norm_config());
    const std::optional<Index> shared = weights.only_lists() ? std::nullopt : blocks.back().cache_layer();
    if (!shared) continue;
    require(*shared >= 0 && *shared < layer && blocks[to_size(*shared)].has_cache(),
            "layer {} reads the cache of layer {}, which is no earlier layer that has one", layer, *shared);
  }
  return blocks;
}

template <Real Scalar>
ModelLayers<Scalar> read_layers(const Config& config, WeightReader<Scalar>& weights) {
  validate(config);
  require(!config.encoder,
          "the model is an encoder, which predicts no tokens; it embeds or classifies texts");
  const Index width = config.d_model;
  const auto embedding =
      weights.linear("embedding", config.vocab_size, width, /*bias=*/false, Part::embedding);
  const auto positions = read_table("positions", config.learned_positions, width, weights);
  std::optional<LayerInputs<Scalar>> layer_inputs;
  if (config.layer_input_width > 0) {
    layer_inputs.emplace(config.vocab_size, width, config.layers(), config.layer_input_width, weights,
                         "layer_inputs.", config.norm_config());
  }
  return {embedding,
          positions,
          layer_inputs,
          read_blocks(config, weights),
          Norm<Scalar>(config.norm_config(), width, weights, "norm"),
          config.tied_head ? embedding
                           : weights.linear("head", config.vocab_size, width, /*bias=*/false, Part::head)};
}

#ifdef GYRE_SEPARATE_COMPILATION
extern template ModelLayers<float> read_layers(const Config&, WeightReader<float>&);
#endif

}  // namespace gyre::detail
