#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/train/origin.hpp"

namespace gyre {

/// A new LoRA adapter.
struct LoraOptions {
  Index rank = 8;
  std::optional<double> alpha = {};  // B A is scaled by alpha / rank; empty: twice the rank
  /// The ends of modules' names, such as "q_proj". Empty: all the blocks' matrices but routers and their
  /// experts.
  std::vector<std::string> targets = {};
};

namespace detail {

/// What transformers holds in a linear layer of a block. Routers and their experts are parameters of other
/// kinds.
inline bool takes_adapter(const TensorPlan& plan, const Config& config) {
  const Parameter& parameter = plan.first_parameter();
  if (parameter.shape.size() != 2 || !parameter.in_kernel || !parameter.name.starts_with("blocks."))
    return false;
  if (parameter.part != Part::experts) return parameter.part != Part::router;
  return config.blocks[std::stoul(parameter.name.substr(std::string_view("blocks.").size()))].sparse_ffn() ==
         nullptr;
}

inline bool names_module(std::string_view target, std::string_view module) {
  return module == target || (module.ends_with(target) && module[module.size() - target.size() - 1] == '.');
}

/// PEFT's "target_modules" for just the `chosen`: the last parts of their names, unless those name others
/// too.
inline std::set<std::string> target_modules(const std::set<std::string>& chosen,
                                            const std::set<std::string>& others) {
  const auto last_part = [](const std::string& name) { return name.substr(name.rfind('.') + 1); };
  std::set<std::string> ends(std::from_range, chosen | std::views::transform(last_part));
  return std::ranges::any_of(others, [&](const auto& other) { return ends.contains(last_part(other)); })
             ? chosen
             : ends;
}

/// B is zero, so the model starts as its base. A has the deviation that PEFT gives it.
inline PeftAdapter fresh_adapter(const Origin& base, const LoraOptions& options, std::uint64_t seed) {
  require(!base.adapter.modules, "the model has an adapter already; train that one, or load the base alone");
  require_in_range(options.rank, 1, 4096, "the adapter's rank");
  const double alpha = options.alpha.value_or(2 * static_cast<double>(options.rank));
  require_positive(alpha, "the adapter's alpha");
  LoraAdapter adapter;
  std::vector<TensorPlan> tensors;
  std::set<std::string> chosen;
  std::set<std::string> others;
  bool transposed = false;
  WeightReader<float> random(random_weights(seed));
  for (const TensorPlan& plan : base.layout.tensors) {
    if (!plan.name.ends_with(".weight")) continue;
    std::string name = plan.name.substr(0, plan.name.rfind('.'));
    if (name.starts_with(base.layout.base))
      name.replace(0, base.layout.base.size(), base.layout.bases.front());
    const bool wanted =
        options.targets.empty() ||
        std::ranges::any_of(options.targets, [&](const auto& target) { return names_module(target, name); });
    const bool adapted = wanted && takes_adapter(plan, base.config);
    (adapted ? chosen : others).insert(name);
    if (!adapted) continue;
    LoraModule& module = adapter.emplace_back(module_for(name, plan, options.rank, tensors));
    const Index inputs = plan.first_parameter().cols();
    module.a = random.matrix(name, options.rank, inputs) / static_cast<float>(0.02 * std::sqrt(3 * inputs));
    module.b.setZero(tensors.back().first_parameter().rows(), options.rank);
    module.scale = alpha / static_cast<double>(options.rank);
    transposed |= plan.transposed;
  }
  for (const std::string& target : options.targets) {
    require(std::ranges::any_of(chosen, [&](const auto& name) { return names_module(target, name); }),
            "the target {} names no module that takes an adapter", in_quotes(target));
  }
  require(!adapter.empty(), "the model has no module that takes an adapter");
  return {std::make_shared<const LoraAdapter>(std::move(adapter)),
          {{"peft_type", "LORA"},
           {"task_type", base.layout.bases.front().empty() ? Json() : Json("CAUSAL_LM")},
           {"r", options.rank},
           {"lora_alpha", alpha},
           {"target_modules", target_modules(chosen, others)},
           {"fan_in_fan_out", transposed}},
          std::move(tensors)};
}

}  // namespace detail
}  // namespace gyre
