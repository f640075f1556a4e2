#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "gyre/model/batch.hpp"

namespace gyre {

/// In place of a target: this position is not in the loss.
inline constexpr Token kNoTarget = -1;

/// One sequence to learn from.
struct Example {
  std::vector<Token> tokens;
  std::vector<Token> targets;  // what should follow each of them, or kNoTarget

  [[nodiscard]] Index target_count() const {
    return std::ssize(targets) - std::ranges::count(targets, kNoTarget);
  }
  bool operator==(const Example&) const = default;
};

/// Each token but the first is the target of the one before it.
inline Example example_of(std::span<const Token> tokens) {
  Example example{{tokens.begin(), tokens.end()}, std::vector(tokens.size(), kNoTarget)};
  if (!tokens.empty()) std::ranges::copy(tokens.subspan(1), example.targets.begin());
  return example;
}

/// The same for the visible tokens of each row of a padded batch.
inline std::vector<Example> examples_of(const TokenMatrix& ids, const Mask& mask = {}) {
  const detail::VisibleTokens visible(ids, mask, static_cast<const Cache<float>*>(nullptr));
  std::vector<Example> examples;
  examples.reserve(to_size(visible.rows()));
  for (Index row = 0; row < visible.rows(); ++row) examples.push_back(example_of(visible.of_row(row)));
  return examples;
}

/// What a model makes of some examples.
struct Loss {
  double cross_entropy = 0;  // nats, the mean over the targets
  double aux = 0;            // the routers' load-balancing term, with its coefficient
  Index targets = 0;
  Index tokens = 0;

  /// What training lowers.
  [[nodiscard]] double total() const { return cross_entropy + aux; }
};

namespace detail {

/// A Loss with only its counts.
inline Loss counts_of(std::span<const Example> examples) {
  Loss counts;
  for (const Example& example : examples) {
    require(example.targets.size() == example.tokens.size(), "an example has {} targets for {} tokens",
            example.targets.size(), example.tokens.size());
    counts.targets += example.target_count();
    counts.tokens += std::ssize(example.tokens);
  }
  return counts;
}

}  // namespace detail
}  // namespace gyre
