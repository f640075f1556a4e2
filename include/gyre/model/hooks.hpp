#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "gyre/core/matrix.hpp"

namespace gyre {

/// Which token a row belongs to.
struct TokenPlace {
  Index sequence;  // the row of the ids, or the index of the segment
  Index position;  // the number of visible tokens before it, cached ones included
};

/// Looks inside a model as it runs. Each function is optional, and is called on the caller's thread for some
/// tokens at a time, a row for each of `places`. The views are valid only during the call.
template <class Scalar>
struct Hooks {
  /// What a layer hands to the next: [tokens, d_model]. Layer -1 is the embedding.
  std::function<void(Index layer, std::span<const TokenPlace> places, View<const Scalar> hidden)>
      hidden_states = {};

  /// A router's choices [tokens, top_k], best first, and its softmax [tokens, routed experts].
  std::function<void(Index layer, std::span<const TokenPlace> places, View<const std::int32_t> experts,
                     View<const Scalar> probabilities)>
      routing = {};
};

}  // namespace gyre
