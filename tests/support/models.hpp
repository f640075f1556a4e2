#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "gyre/model/presets.hpp"
#include "gyre/model/transformer.hpp"
#include "support/matrices.hpp"

namespace gyre::test {

inline constexpr Index kOddVocabulary = 37;

/// A native model in which no width fills a vector or a tile.
inline Config odd_config(FfnKind kind) {
  return make_config({.vocab_size = kOddVocabulary,
                      .d_model = 18,
                      .layers = 2,
                      .heads = 3,
                      .hidden = 43,
                      .ffn = kind,
                      .aux_coefficient = 0.5});
}

/// Two unlike blocks that between them use every setting that the native model does not.
inline Config varied_config() {
  const BlockConfig first =
      pre_norm_block({.heads = 4,
                      .kv_heads = 2,
                      .head_dim = 6,
                      .rope = RopeConfig{.pairs = RopePairs::halves},
                      .window = 21,
                      .qk_norm = QkNorm::per_head,
                      .qkv_bias = true},
                     {.widths = {35}, .activation = Activation::silu, .gated = true, .bias = true});
  const BlockConfig second = pre_norm_block({.heads = 3,
                                             .kv_heads = 1,
                                             .head_dim = 17,
                                             .rope = std::nullopt,
                                             .scale = 0.5,
                                             .clip = 1.5,
                                             .qk_norm = QkNorm::all_heads,
                                             .output_bias = true},
                                            {.widths = {5, 1, 33, 7, 2, 9},
                                             .activation = Activation::gelu_tanh,
                                             .gated = true,
                                             .top_k = 3,
                                             .shared_expert = true},
                                            /*scale=*/0.75);
  return {.vocab_size = kOddVocabulary,
          .d_model = 21,
          .blocks = {first, second},
          .tied_head = false,
          .embedding_scale = 1.5,
          .logit_scale = 0.5,
          .aux_coefficient = 0.5};
}

/// Parameters large enough for every part of the model to move the logits; fresh ones are too small for that.
template <class Scalar>
std::map<std::string, Matrix<Scalar>> random_parameters(const Config& config) {
  Random random(1);
  std::map<std::string, Matrix<Scalar>> matrices;
  for (const Parameter& parameter : parameters(config)) {
    const double bound = 1.5 / std::sqrt(static_cast<double>(parameter.cols()));
    matrices[parameter.name] = random.matrix<Scalar>(parameter.rows(), parameter.cols(), bound);
  }
  return matrices;
}

template <class Scalar>
Transformer<Scalar> random_model(const Config& config, const BuildOptions& options = {}) {
  return {config, random_parameters<Scalar>(config), options};
}

inline TokenMatrix random_ids(Index batch, Index time, unsigned seed = 1) {
  Random random(seed);
  TokenMatrix ids(batch, time);
  std::generate_n(ids.data(), ids.size(), [&] { return static_cast<Token>(random.below(kOddVocabulary)); });
  return ids;
}

}  // namespace gyre::test
