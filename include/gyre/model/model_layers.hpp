#pragma once

#include <format>
#include <optional>
#include <string>
#include <vector>

#include "gyre/kernels/embedding.hpp"
#include "gyre/kernels/soft_cap.hpp"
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

  /// Writes the first block's x [ids, d_model], and every layer's own input [ids, layers * their width].
  void embed(const Config& config, std::span<const Token> ids, std::span<const Token> places, View<Scalar> x,
             View<Scalar> own_inputs, Workspace& workspace) const {
    gyre::embed(ids, embedding, write_to(x, config.embedding_scale), workspace);
    if (layer_inputs) layer_inputs->apply(ids, x, own_inputs, workspace);
    if (config.learned_positions > 0) gyre::embed(places, positions, add_to(x), workspace);
  }

  /// From hidden states after the final norm.
  void predict(const Config& config, View<const Scalar> hidden, View<Scalar> logits,
               Workspace& workspace) const {
    head.apply(hidden, write_to(logits, config.logit_scale), workspace);
    if (const auto cap = config.logit_soft_cap) soft_cap(logits, *cap, logits, workspace);
  }
};

/// A small embedding, which is never rounded. With no rows, it has no weights.
template <Real Scalar>
Linear<Scalar> read_table(const std::string& name, Index rows, Index width, WeightReader<Scalar>& weights) {
  if (rows == 0) return {};
  return weights.linear(name, rows, width, /*bias=*/false, Part::embedding, Precision::stored);
}

template <Real Scalar>
Block<Scalar> read_block(const Config& config, Index layer, WeightReader<Scalar>& weights) {
  return {config.blocks[to_size(layer)], config.d_model, weights, std::format("blocks.{}.", layer),
          config.norm_config()};
}

template <Real Scalar>
std::vector<Block<Scalar>> read_blocks(const Config& config, WeightReader<Scalar>& weights) {
  std::vector<Block<Scalar>> blocks;
  for (Index layer = 0; layer < config.layers(); ++layer) {
    blocks.push_back(read_block(config, layer, weights));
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
  const auto read_norm = [&] { return Norm<Scalar>(config.norm_config(), width, weights, "norm"); };
  // A tied head is rounded to suit the final norm, which therefore has to be read out of turn.
  const auto early_norm = config.tied_head && weights.rounds() ? std::optional(read_norm()) : std::nullopt;
  const auto embedding =
      weights.linear_after_norm("embedding", config.vocab_size, width, /*bias=*/false, Part::embedding);
  weights.forget_norm();
  const auto positions = read_table("positions", config.learned_positions, width, weights);
  std::optional<LayerInputs<Scalar>> layer_inputs;
  if (config.layer_input_width > 0) {
    layer_inputs.emplace(config.vocab_size, width, config.layers(), config.layer_input_width, weights,
                         "layer_inputs.", config.norm_config());
    weights.forget_norm();
  }
  return {embedding,
          positions,
          layer_inputs,
          read_blocks(config, weights),
          early_norm ? *early_norm : read_norm(),
          config.tied_head
              ? embedding
              : weights.linear_after_norm("head", config.vocab_size, width, /*bias=*/false, Part::head)};
}

#ifdef GYRE_SEPARATE_COMPILATION
extern template ModelLayers<float> read_layers(const Config&, WeightReader<float>&);
#endif

}  // namespace gyre::detail
