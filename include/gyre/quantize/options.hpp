#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "gyre/core/format.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

class ThreadPool;

struct QuantizeOptions {
  Weights weights = Weights::q4;
  /// In place of `weights`: the most bytes that the file may take. Each matrix gets the bits that it earns.
  std::optional<Index> bytes = {};
  /// Like what the model will read. A fifth is held out. With none, a decoder samples its own.
  std::vector<std::vector<Token>> texts = {};
  /// What a decoder's sequences must begin with, such as Llama's beginning-of-text token.
  std::vector<Token> start = {};
  Index tokens = 16'384;  // about the most to calibrate on
  std::uint64_t seed = 0;
  ThreadPool* pool = nullptr;
  /// Called on the caller's thread. Throw from it to cancel.
  std::function<void(std::string_view stage, Index done, Index total)> progress = {};

  void report(std::string_view stage, Index done, Index total) const {
    if (progress) progress(stage, done, total);
  }
};

/// How near a rounded model stays to its source, on average over the tokens.
struct Fidelity {
  double kl = 0;         // of a decoder's predictions, in nats
  double agreement = 0;  // share of a decoder's positions where both find the same token likeliest
  double cosine = 0;     // between the final hidden states
};

/// What `quantize` measured on text that it held out.
struct QuantizeReport {
  Index calibration_tokens = 0;
  Index held_out_tokens = 0;
  Fidelity result = {};
  Fidelity plain = {};     // of the same formats, rounded as `load` rounds them
  bool calibrated = true;  // false if plain rounding did better, and is therefore the result
};

}  // namespace gyre
