#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "gyre/train/data/dataset.hpp"

namespace gyre {
namespace detail {

/// SplitMix64's mixer.
constexpr std::uint64_t mix_bits(std::uint64_t x) {
  x = (x ^ x >> 30U) * 0xBF58'476D'1CE4'E5B9U;
  x = (x ^ x >> 27U) * 0x94D0'49BB'1331'11EBU;
  return x ^ x >> 31U;
}

/// What stands at `index` in a shuffle of [0, count), which takes no memory: a Feistel network, applied until
/// its result is in range. Stored runs resume by it, so it cannot change.
constexpr Index shuffled(Index index, Index count, std::uint64_t key) {
  const auto half = static_cast<unsigned>(std::bit_width(to_size(count)) + 1) / 2;
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  auto x = static_cast<std::uint64_t>(index);
  do {
    for (std::uint64_t round = 1; round <= 8; ++round)
      x = (x & mask) << half | ((x >> half ^ mix_bits(mix_bits(key + round) + (x & mask))) & mask);
  } while (std::cmp_greater_equal(x, count));
  return static_cast<Index>(x);
}

}  // namespace detail

/// Holds some examples out, whatever the seed, and deals the rest in batches: each once in an epoch, in a new
/// order.
class Batches {
 public:
  /// If it is not given, `held_out` is a twentieth of the examples, from 1 to 256; none of a single one.
  Batches(Dataset data, Index batch, std::uint64_t seed, std::optional<Index> held_out = {})
      : data_(std::move(data)),
        batch_(batch),
        seed_(seed),
        held_out_(held_out.value_or(data_.size > 1 ? std::clamp(data_.size / 20, Index{1}, Index{256}) : 0)) {
    require(data_.size > 0, "the data has no token to predict");
    require_in_range(batch, 1, kMaxPositions, "the batch");
    require(held_out_ >= 0 && held_out_ < data_.size, "{} of {} examples cannot be held out", held_out_,
            data_.size);
  }

  [[nodiscard]] Index held_out() const { return held_out_; }

  [[nodiscard]] std::vector<Example> validation() const {
    std::vector<Example> examples;
    while (std::ssize(examples) < held_out_) examples.push_back(at(std::ssize(examples)));
    return examples;
  }

  /// The batch of the step with this number, from 1. It depends on no earlier call.
  [[nodiscard]] std::vector<Example> batch(Index step) const {
    require_in_range(step, 1, Index{1} << 32, "the step");
    const Index count = data_.size - held_out_;
    std::vector<Example> examples;
    for (Index drawn = (step - 1) * batch_; drawn < step * batch_; ++drawn) {
      const std::uint64_t key = detail::mix_bits(detail::mix_bits(seed_) + to_size(drawn / count) + 1);
      examples.push_back(at(held_out_ + detail::shuffled(drawn % count, count, key)));
    }
    return examples;
  }

 private:
  /// In a fixed shuffle, so that the examples held out come from all over the data.
  [[nodiscard]] Example at(Index index) const { return data_.at(detail::shuffled(index, data_.size, 0)); }

  Dataset data_;
  Index batch_;
  std::uint64_t seed_;
  Index held_out_;
};

}  // namespace gyre
