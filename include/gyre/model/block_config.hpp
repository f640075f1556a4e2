#pragma once

#include <any>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "gyre/core/finite.hpp"
#include "gyre/kernels/weights/parameter.hpp"
#include "gyre/layers/attention_config.hpp"
#include "gyre/layers/delta_net.hpp"
#include "gyre/layers/ffn_config.hpp"
#include "gyre/layers/layer_inputs.hpp"
#include "gyre/layers/norm_config.hpp"
#include "gyre/layers/short_convolution.hpp"

namespace gyre {

/// A mixer of your own with its settings, as `custom_mixer` makes it.
struct CustomMixer {
  std::function<void(Inventory& inventory, Index d_model, const std::string& prefix, const NormConfig& norm)>
      list;
  std::any build;  // a detail::MixerBuilder of the mixer's scalar
  bool operator==(const CustomMixer& other) const {
    return this == &other;
  }  // what they hold cannot be compared
};

/// The settings of a mixer. Those of gyre's own serve every scalar, and name their layer as `Layer<Scalar>`.
using MixerConfig =
    std::variant<AttentionConfig, SharedAttentionConfig, BidirectionalAttentionConfig, ShortConvolutionConfig,
                 DeltaNetConfig, FfnConfig, LayerInputGateConfig, CustomMixer>;

/// x = sum_norm(x + scale * output_norm(mixer(norm(x)))), where each norm is optional.
/// The N-th branch, from 1, reads its norms as normN, output_normN and sum_normN.
struct BranchConfig {
  std::string name;  // the mixer's tensors lie under it
  MixerConfig mixer;
  bool norm = true;
  bool output_norm = false;
  bool sum_norm = false;
  double scale = 1;

  /// The mixer's settings if they are of this type, or of one derived from it; else null.
  template <class Settings>
  [[nodiscard]] auto* as(this auto& self) {
    using Pointer = decltype(std::get_if<Settings>(&self.mixer));
    const auto convert = [](auto& settings) {
      if constexpr (std::is_convertible_v<decltype(&settings), Pointer>) return Pointer{&settings};
      return Pointer{};
    };
    return std::visit(convert, self.mixer);
  }
  bool operator==(const BranchConfig&) const = default;
};

/// A block is a list of residual branches.
struct BlockConfig {
  std::vector<BranchConfig> branches = {};
  bool parallel = false;  // every branch reads the block's input, not the sum so far
  bool gain = false;      // the block's output is multiplied by a stored number

  /// The settings of the first mixer that has this type of them, or null.
  template <class Settings>
  [[nodiscard]] auto* find(this auto& self) {
    for (auto& branch : self.branches) {
      if (auto* settings = branch.template as<Settings>()) return settings;
    }
    return decltype(std::get_if<Settings>(&self.branches.front().mixer)){};
  }

  /// These two throw if the block has no such mixer.
  [[nodiscard]] auto& attention(this auto& self) {
    return found(self.template find<AttentionConfig>(), "attention");
  }
  [[nodiscard]] auto& ffn(this auto& self) {
    return found(self.template find<FfnConfig>(), "feed-forward layer");
  }

  /// The settings of the block's sparse feed-forward layer, or null.
  [[nodiscard]] const FfnConfig* sparse_ffn() const {
    for (const BranchConfig& branch : branches) {
      if (const auto* ffn = std::get_if<FfnConfig>(&branch.mixer); ffn != nullptr && ffn->sparse())
        return ffn;
    }
    return nullptr;
  }
  bool operator==(const BlockConfig&) const = default;

 private:
  template <class Settings>
  static Settings& found(Settings* settings, const char* what) {
    require(settings != nullptr, "the block has no {}", what);
    return *settings;
  }
};

/// x += scale * attention(norm1(x)); x += scale * ffn(norm2(x))
inline BlockConfig pre_norm_block(const AttentionConfig& attention, const FfnConfig& ffn, double scale = 1) {
  return {{{.name = "attention", .mixer = attention, .scale = scale},
           {.name = "ffn", .mixer = ffn, .scale = scale}}};
}

/// BERT's: x = sum_norm1(x + attention(x)); x = sum_norm2(x + ffn(x))
inline BlockConfig post_norm_block(const BidirectionalAttentionConfig& attention, const FfnConfig& ffn) {
  return {{{.name = "attention", .mixer = attention, .norm = false, .sum_norm = true},
           {.name = "ffn", .mixer = ffn, .norm = false, .sum_norm = true}}};
}

inline void validate(const CustomMixer& mixer) { require(mixer.list != nullptr, "a custom mixer is empty"); }

inline void validate(const BlockConfig& config) {
  constexpr Index kMaxBranches = 16;
  require_in_range(std::ssize(config.branches), 1, kMaxBranches, "the number of a block's branches");
  for (auto branch = config.branches.begin(); branch != config.branches.end(); ++branch) {
    require(!branch->name.empty(), "a branch has no name");
    require(std::ranges::find(config.branches, branch->name, &BranchConfig::name) == branch,
            "two branches of a block are named {}", branch->name);
    std::visit([](const auto& mixer) { validate(mixer); }, branch->mixer);
    require(is_finite(branch->scale), "the residual scale is {}", branch->scale);
  }
}

}  // namespace gyre
