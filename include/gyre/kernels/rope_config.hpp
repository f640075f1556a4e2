#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <variant>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/core/finite.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

/// Which two features of a head turn together: 2i with 2i + 1, or i with i + head_dim / 2.
enum class RopePairs { neighbours, halves };

/// Divides every frequency by `factor`.
struct LinearScaling {
  double factor = 1;
  bool operator==(const LinearScaling&) const = default;
};

/// Divides the slow frequencies by `factor`, keeps the fast ones, and blends those between.
struct Llama3Scaling {
  double factor = 8;
  double low_frequency_factor = 1;   // fewer turns than this in the original context: slow
  double high_frequency_factor = 4;  // more turns than this: fast
  double original_positions = 8192;
  bool operator==(const Llama3Scaling&) const = default;
};

/// Like Llama3Scaling, but blends linearly in the pair's index, and magnifies what it rotates.
struct YarnScaling {
  double factor = 1;
  double original_positions = 4096;
  double beta_fast = 32;  // turns in the original context at which the blend starts
  double beta_slow = 1;   // ... and ends
  bool truncate = true;   // widen the blend to whole pairs
  double magnitude = 1;   // multiplies cos and sin; transformers' attention_factor
  bool operator==(const YarnScaling&) const = default;
};

/// Divides each pair's frequency by a factor of its own. A sequence keeps one of the two lists throughout.
struct LongRopeScaling {
  std::vector<double> short_factors;  // serve only up to the original length
  std::vector<double> long_factors;
  Index original_positions = 4096;
  double magnitude = 1;    // multiplies cos and sin; transformers' attention_factor
  bool stretched = false;  // the long factors are in use
  bool operator==(const LongRopeScaling&) const = default;
};

/// Stills all but the fastest pairs, and divides their frequencies by `factor`.
struct ProportionalScaling {
  double share = 1;  // of the pairs that turn
  double factor = 1;
  bool operator==(const ProportionalScaling&) const = default;
};

/// How positions become angles.
struct RopeConfig {
  double base = 10000;
  RopePairs pairs = RopePairs::neighbours;
  std::variant<std::monostate, LinearScaling, Llama3Scaling, YarnScaling, LongRopeScaling,
               ProportionalScaling>
      scaling = {};
  std::optional<Index> width = {};  // only this many features turn, the first of each head; empty: all
  bool operator==(const RopeConfig&) const = default;
};

inline void validate(const RopeConfig& config, Index head_dim) {
  const Index width = config.width.value_or(head_dim);
  require(width > 0 && width % 2 == 0, "RoPE needs an even head width, not {}", width);
  require_in_range(head_dim, width, kMaxWidth, "head_dim");
  require_positive(config.base, "the RoPE base");
  if (const auto* linear = std::get_if<LinearScaling>(&config.scaling)) {
    require_positive(linear->factor, "the RoPE factor");
  } else if (const auto* llama3 = std::get_if<Llama3Scaling>(&config.scaling)) {
    require_positive(llama3->factor, "the RoPE factor");
    require_positive(llama3->original_positions, "RoPE's original context");
    require_positive(llama3->high_frequency_factor - llama3->low_frequency_factor,
                     "RoPE's high_freq_factor less its low_freq_factor");
  } else if (const auto* yarn = std::get_if<YarnScaling>(&config.scaling)) {
    require_positive(yarn->factor, "the RoPE factor");
    require_positive(yarn->original_positions, "RoPE's original context");
    require_positive(yarn->beta_fast, "RoPE's beta_fast");
    require_positive(yarn->beta_slow, "RoPE's beta_slow");
    require_positive(yarn->magnitude, "RoPE's attention_factor");
    require(config.base > 1, "yarn scaling needs a RoPE base above 1, not {}", config.base);
  } else if (const auto* lists = std::get_if<LongRopeScaling>(&config.scaling)) {
    require_positive(lists->magnitude, "RoPE's attention_factor");
    for (const auto* factors : {&lists->short_factors, &lists->long_factors}) {
      require(std::ssize(*factors) == width / 2, "long RoPE has a list of {} factors for {} pairs",
              factors->size(), width / 2);
      for (const double factor : *factors) require_positive(factor, "a factor of long RoPE");
    }
  } else if (const auto* proportional = std::get_if<ProportionalScaling>(&config.scaling)) {
    require_positive(proportional->factor, "the RoPE factor");
    require(proportional->share >= 0 && proportional->share <= 1, "the share of RoPE's pairs that turn is {}",
            proportional->share);
  }
}

namespace detail {

/// What the config's scaling makes of one pair's `frequency`.
inline double scale_frequency(const RopeConfig& config, Index head_dim, Index pair, double frequency) {
  constexpr double kTurn = 2 * std::numbers::pi;
  const auto width = static_cast<double>(config.width.value_or(head_dim));
  const auto index = static_cast<double>(pair);

  const auto slowed = [&](double factor, double share) {
    return std::lerp(frequency, frequency / factor, std::clamp(share, 0.0, 1.0));
  };
  if (const auto* linear = std::get_if<LinearScaling>(&config.scaling)) {
    return slowed(linear->factor, 1);
  }
  if (const auto* llama3 = std::get_if<Llama3Scaling>(&config.scaling)) {
    const double turns = llama3->original_positions * frequency / kTurn;
    return slowed(llama3->factor, (llama3->high_frequency_factor - turns) /
                                      (llama3->high_frequency_factor - llama3->low_frequency_factor));
  }
  if (const auto* yarn = std::get_if<YarnScaling>(&config.scaling)) {
    const auto pair_making = [&](double turns) {
      return width * std::log(yarn->original_positions / (kTurn * turns)) / (2 * std::log(config.base));
    };
    const double fast = pair_making(yarn->beta_fast);
    const double slow = pair_making(yarn->beta_slow);
    const double first = (std::max)(yarn->truncate ? std::floor(fast) : fast, 0.0);
    const double last = (std::min)(yarn->truncate ? std::ceil(slow) : slow, width - 1);
    return slowed(yarn->factor, (index - first) / (last == first ? 0.001 : last - first));
  }
  if (const auto* lists = std::get_if<LongRopeScaling>(&config.scaling)) {
    return slowed((lists->stretched ? lists->long_factors : lists->short_factors)[to_size(pair)], 1);
  }
  if (const auto* proportional = std::get_if<ProportionalScaling>(&config.scaling)) {
    return index + 1 <= proportional->share * width / 2 ? slowed(proportional->factor, 1) : 0;
  }
  return frequency;
}

}  // namespace detail

/// Radians per position of one pair of features.
inline double rope_frequency(const RopeConfig& config, Index head_dim, Index pair) {
  const double power = -2 * static_cast<double>(pair) / static_cast<double>(config.width.value_or(head_dim));
  return detail::scale_frequency(config, head_dim, pair, std::pow(config.base, power));
}

/// What RoPE multiplies the features that it turns by.
inline double rope_magnitude(const RopeConfig& config) {
  if (const auto* yarn = std::get_if<YarnScaling>(&config.scaling)) return yarn->magnitude;
  if (const auto* lists = std::get_if<LongRopeScaling>(&config.scaling)) return lists->magnitude;
  return 1;
}

/// How many positions it serves.
inline Index rope_positions(const RopeConfig& config) {
  const auto* lists = std::get_if<LongRopeScaling>(&config.scaling);
  return lists != nullptr && !lists->stretched ? lists->original_positions : kMaxPositions;
}

}  // namespace gyre
