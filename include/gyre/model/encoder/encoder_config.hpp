#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gyre/core/activation.hpp"
#include "gyre/kernels/pooling.hpp"

namespace gyre {

/// What a classifier's logits mean: odds among its labels, each label's own odds, or plain values.
enum class Problem { single_label, multi_label, regression };

/// logits = out(norm(activation(dense(pool(hidden states))))), where the norm is optional.
struct ClassifierConfig {
  std::vector<std::string> labels = {};
  Pooling pooling = Pooling::first;
  Activation activation = Activation::tanh;
  bool dense_bias = true;
  bool norm = false;
  Problem problem = Problem::single_label;
  bool operator==(const ClassifierConfig&) const = default;
};

/// What an encoder has besides its blocks. Its embedding is normalised, and it has no head for tokens.
struct EncoderConfig {
  Index token_types = 0;  // rows of a table that is added to the embedding
  /// As in RoBERTa: learned positions count from this id + 1, and a token with this id stands at it.
  std::optional<Token> padding_id = {};
  bool relative_bias = false;  // as in MPNet: attention's scores get a learned term for each distance
  bool final_norm = false;
  std::optional<ClassifierConfig> classifier = {};

  [[nodiscard]] Index first_position() const { return padding_id ? Index{*padding_id} + 1 : 0; }
  bool operator==(const EncoderConfig&) const = default;
};

}  // namespace gyre
