#pragma once

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>
#include <vector>

#include "gyre/model/model_layers.hpp"

namespace gyre {

/// One whole sequence.
struct EncoderInput {
  std::span<const Token> tokens;
  std::span<const Token> types = {};  // one for each token; empty: all 0
};

}  // namespace gyre

namespace gyre::detail {

template <Real Scalar>
struct ClassifierHead {
  Linear<Scalar> dense;
  std::optional<Norm<Scalar>> norm;
  Linear<Scalar> out;
};

/// All of an encoder's layers, in the order of their parameters.
template <Real Scalar>
struct EncoderLayers {
  Linear<Scalar> embedding, positions, token_types;  // the last two have no weights if the config has none
  Norm<Scalar> embedding_norm;
  Matrix<Scalar> position_bias;  // as `varlen_attention` takes it
  std::vector<Block<Scalar>> blocks;
  std::optional<Norm<Scalar>> norm;
  std::optional<ClassifierHead<Scalar>> head;

  /// Writes the first block's x [tokens of all the inputs, d_model].
  void embed(const Config& config, std::span<const EncoderInput> inputs, View<Scalar> x,
             Workspace& workspace) const {
    const EncoderConfig& settings = encoder_of(config);
    Scratch scratch(workspace);
    const std::span ids = scratch.array<Token>(x.rows());
    const std::span types = scratch.array<Token>(x.rows());
    const std::span places = scratch.array<Token>(x.rows());
    for (std::size_t row = 0; const EncoderInput& input : inputs) {
      auto position = static_cast<Token>(settings.first_position());
      for (std::size_t i = 0; i < input.tokens.size(); ++i, ++row) {
        ids[row] = input.tokens[i];
        types[row] = input.types.empty() ? 0 : input.types[i];
        places[row] = ids[row] == settings.padding_id ? ids[row] : position++;
      }
    }
    gyre::embed(ids, embedding, write_to(x, config.embedding_scale), workspace);
    if (token_types.has_weights()) gyre::embed(types, token_types, add_to(x), workspace);
    if (positions.has_weights()) gyre::embed(places, positions, add_to(x), workspace);
    embedding_norm.apply(x, x, workspace);
  }
};

inline constexpr Index kDistanceBuckets = 32;

/// T5's: 16 for the keys behind and 16 for those ahead. Distances below 8 have one each; the others, two for
/// each doubling.
inline Index distance_bucket(Index ahead) {
  const Index distance = std::abs(ahead);
  const Index bucket = distance < 8 ? distance : 7 + std::bit_width(to_size(distance * distance / 64));
  return (std::min)(bucket, Index{15}) + (ahead > 0 ? 16 : 0);
}

template <Real Scalar>
Matrix<Scalar> read_position_bias(const Config& config, WeightReader<Scalar>& weights) {
  const Index heads = config.blocks.front().attention().heads;
  const Matrix<Scalar> table =
      weights.matrix("relative_bias.weight", kDistanceBuckets, heads, Part::attention);
  if (weights.only_lists()) return {};
  const Index reach = config.learned_positions;
  Matrix<Scalar> bias(heads, 2 * reach - 1);
  for (Index ahead = 1 - reach; ahead < reach; ++ahead)
    bias.col(reach - 1 + ahead) = table.row(distance_bucket(ahead)).transpose();
  return bias;
}

/// It meets one row of each text, so rounding it would save nothing.
template <Real Scalar>
ClassifierHead<Scalar> read_classifier(const Config& config, const ClassifierConfig& classifier,
                                       WeightReader<Scalar>& weights) {
  const auto read = [&](const char* name, Index outputs, bool bias) {
    return weights.linear(name, outputs, config.d_model, bias, Part::head, Precision::stored);
  };
  return {read("classifier.dense", config.d_model, classifier.dense_bias),
          read_norm_if(classifier.norm, config.norm_config(), config.d_model, weights, "classifier.norm"),
          read("classifier.out", std::ssize(classifier.labels), /*bias=*/true)};
}

template <Real Scalar>
EncoderLayers<Scalar> read_encoder_layers(const Config& config, WeightReader<Scalar>& weights) {
  validate(config);
  const EncoderConfig& encoder = encoder_of(config);
  const NormConfig norm = config.norm_config();
  return {
      weights.linear("embedding", config.vocab_size, config.d_model, /*bias=*/false, Part::embedding,
                     Precision::eight_bits),
      read_table("positions", config.learned_positions, config.d_model, weights),
      read_table("token_types", encoder.token_types, config.d_model, weights),
      Norm<Scalar>(norm, config.d_model, weights, "embedding_norm"),
      encoder.relative_bias ? read_position_bias(config, weights) : Matrix<Scalar>(),
      read_blocks(config, weights),
      read_norm_if(encoder.final_norm, norm, config.d_model, weights, "norm"),
      encoder.classifier.transform([&](const auto& head) { return read_classifier(config, head, weights); })};
}

#ifdef GYRE_SEPARATE_COMPILATION
extern template EncoderLayers<float> read_encoder_layers(const Config&, WeightReader<float>&);
#endif

}  // namespace gyre::detail
