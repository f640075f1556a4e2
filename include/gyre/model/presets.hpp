#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "gyre/kernels/budget.hpp"
#include "gyre/model/config.hpp"

namespace gyre {

/// Six feed-forward layers matched to one parameter budget. docs/model.md defines them.
enum class FfnKind { dense, swiglu, top1, top2, shared, top2_active };

inline constexpr std::array kFfnKinds{FfnKind::dense, FfnKind::swiglu, FfnKind::top1,
                                      FfnKind::top2,  FfnKind::shared, FfnKind::top2_active};

constexpr std::string_view name_of(FfnKind kind) {
  constexpr std::array kNames{"dense", "swiglu", "top1", "top2", "shared", "top2_active"};
  return kNames.at(static_cast<std::size_t>(kind));
}

constexpr std::optional<FfnKind> ffn_kind_named(std::string_view name) {
  for (const FfnKind kind : kFfnKinds) {
    if (name_of(kind) == name) return kind;
  }
  return std::nullopt;
}

/// The layer of this kind that costs what a dense one of width `hidden` does.
inline FfnConfig ffn_preset(FfnKind kind, Index hidden) {
  require_in_range(hidden, 1, kMaxWidth, "hidden");
  if (kind == FfnKind::dense) return {.widths = {hidden}};
  if (kind == FfnKind::swiglu) {
    const Index width = budget_width(2 * static_cast<double>(hidden), 1, hidden);  // d_model cancels
    return {.widths = {width}, .activation = Activation::silu, .gated = true};
  }
  const Index units = hidden - 2;  // the router's four rows cost two hidden units
  std::vector<Index> widths;
  for (Index expert = 0; expert < 4; ++expert) {
    widths.push_back(kind == FfnKind::top2_active ? units / 2 : (units + 3 - expert) / 4);
  }
  require(widths.back() > 0, "hidden is {}, too small for the four experts of {}", hidden, name_of(kind));
  const bool two = kind == FfnKind::top2 || kind == FfnKind::top2_active;
  return {
      .widths = widths, .top_k = two ? 2 : 1, .renormalize = two, .shared_expert = kind == FfnKind::shared};
}

/// The sizes that describe gyre's native model: equal blocks, neighbouring RoPE pairs, a tied head.
struct Sizes {
  Index vocab_size = 0;
  Index d_model = 0;
  Index layers = 0;
  Index heads = 0;
  Index hidden = 0;
  FfnKind ffn = FfnKind::dense;
  double aux_coefficient = 0;
};

/// The native model of these sizes.
inline Config make_config(const Sizes& sizes) {
  require_in_range(sizes.d_model, 1, kMaxWidth, "d_model");
  require_in_range(sizes.layers, 0, kMaxLayers, "layers");
  require(sizes.heads > 0 && sizes.d_model % sizes.heads == 0, "heads is {}; it must divide d_model, {}",
          sizes.heads, sizes.d_model);
  const BlockConfig block =
      pre_norm_block({.heads = sizes.heads, .kv_heads = sizes.heads, .head_dim = sizes.d_model / sizes.heads},
                     ffn_preset(sizes.ffn, sizes.hidden));
  validate(block);
  Config config{.vocab_size = sizes.vocab_size,
                .d_model = sizes.d_model,
                .blocks = std::vector(to_size(sizes.layers), block),
                .aux_coefficient = sizes.aux_coefficient};
  validate(config);
  return config;
}

}  // namespace gyre
