#pragma once

#include <format>
#include <vector>

#include "gyre/model/block.hpp"
#include "gyre/model/config.hpp"

namespace gyre::detail {

/// All of a model's layers, in the order of their parameters.
template <Real Scalar>
struct ModelLayers {
  Linear<Scalar> embedding;  // packed as a head, so that a tied one is held once
  Linear<Scalar> positions;  // has no weights unless they are learned
  std::vector<Block<Scalar>> blocks;
  Norm<Scalar> norm;
  Linear<Scalar> head;
};

template <Real Scalar>
ModelLayers<Scalar> read_layers(const Config& config, WeightReader<Scalar>& weights) {
  validate(config);
  const Index width = config.d_model;
  const auto embedding =
      weights.linear("embedding", config.vocab_size, width, /*bias=*/false, Part::embedding);
  Linear<Scalar> positions;
  if (config.learned_positions > 0) {
    positions = weights.linear("positions", config.learned_positions, width, /*bias=*/false, Part::embedding,
                               Precision::stored);
  }
  std::vector<Block<Scalar>> blocks;
  for (const BlockConfig& block : config.blocks) {
    blocks.emplace_back(block, width, weights, std::format("blocks.{}.", blocks.size()),
                        config.norm_config());
  }
  return {embedding, positions, std::move(blocks), Norm<Scalar>(config.norm_config(), width, weights, "norm"),
          config.tied_head ? embedding
                           : weights.linear("head", config.vocab_size, width, /*bias=*/false, Part::head)};
}

#ifdef GYRE_SEPARATE_COMPILATION
extern template ModelLayers<float> read_layers(const Config&, WeightReader<float>&);
#endif

}  // namespace gyre::detail
