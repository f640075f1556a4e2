#pragma once

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/model/config.hpp"

// What a checkpoint calls a model's parameters, and how it stores them. No shape is given here: those come
// from the layers. In a pattern, {base} stands for one of TensorNames::bases, {layer} for a block's number,
// and {expert} for the number in a name within the block.

namespace gyre::detail {

/// Where in a model a parameter is.
struct Site {
  const BlockConfig* block = nullptr;  // null outside the blocks
  Index layer = 0;
  Index expert = 0;
};

/// "blocks.2.ffn.experts.3.up.weight" is "ffn.experts.{expert}.up.weight" at layer 2 and expert 3.
inline std::pair<Site, std::string> site_and_pattern(const Config& config, std::string_view parameter) {
  constexpr std::string_view kBlocks = "blocks.";
  Site site;
  if (!parameter.starts_with(kBlocks)) return {site, std::string(parameter)};
  std::from_chars(parameter.data() + kBlocks.size(), parameter.data() + parameter.size(), site.layer);
  if (site.layer < 0 || site.layer >= config.layers()) return {Site{}, std::string(parameter)};
  site.block = &config.blocks[to_size(site.layer)];
  parameter.remove_prefix(parameter.find('.', kBlocks.size()) + 1);

  std::string pattern;
  for (const auto part : std::views::split(parameter, '.')) {
    const char* end = part.data() + part.size();
    const bool is_number = std::from_chars(part.data(), end, site.expert).ptr == end;
    if (!pattern.empty()) pattern += '.';
    pattern += is_number ? "{expert}" : std::string_view(part);
  }
  return {site, pattern};
}

/// How a tensor holds a parameter.
enum class Storage {
  whole,
  fused,          // the rows of all the parameters that name it, in the order of their rules
  fused_experts,  // the same for each expert: [experts, rows, cols]
  last_row        // only its last row, below those that another rule finds
};

struct TensorRule {
  /// A whole name, or a module's: then ".weight", ".bias" and the like go on the end of both names.
  std::string parameter;
  std::string tensor;
  Storage storage = Storage::whole;
  bool transposed = false;              // a matrix is [in, out]
  bool (*when)(const Site&) = nullptr;  // null: everywhere
  Index (*turns)(const Site&) =
      nullptr;  // fused parameters alternate this often, as head by head; null: once
};

/// One of the parameters that take turns in a tensor, a head of attention at a time.
inline TensorRule fused_by_head(const char* parameter, const char* tensor) {
  return {.parameter = parameter, .tensor = tensor, .storage = Storage::fused, .turns = [](const Site& site) {
            return site.block->attention().heads;
          }};
}

/// Rules for one parameter are alternatives: the first whose tensor exists counts. A parameter that has no
/// rule goes by its own name.
using TensorRules = std::vector<TensorRule>;

inline TensorRules joined(std::initializer_list<TensorRules> lists) {
  return lists | std::views::join | std::ranges::to<TensorRules>();
}

/// The `changes`, and those of `rules` that are for other parameters.
inline TensorRules replacing(TensorRules rules, const TensorRules& changes) {
  std::erase_if(rules, [&](const TensorRule& rule) {
    return std::ranges::contains(changes, rule.parameter, &TensorRule::parameter);
  });
  return joined({changes, rules});
}

/// As it is by default, gyre's own names.
struct TensorNames {
  std::vector<std::string_view> bases = {""};  // a checkpoint uses one of them throughout
  TensorRules model = {};                      // for what is outside the blocks
  std::string_view block_prefix = {};          // before the tensors of `block`
  TensorRules block = {};                      // for names that follow "blocks.N."
  std::vector<std::string_view> ignored = {};  // tensors, or whole modules, that may be left over
  std::vector<std::string_view> customary =
      {};  // a new checkpoint takes the alternative with one of these in it
};

}  // namespace gyre::detail
