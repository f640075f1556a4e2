#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <regex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/json/node.hpp"
#include "gyre/io/limits.hpp"

// PEFT's adapter_config.json.

namespace gyre::detail {

inline constexpr std::string_view kAdapterConfig = "adapter_config.json";

/// A number for each module: that of the first pattern that matches the end of its name, or else a default.
class ByModule {
 public:
  ByModule(const JsonNode& fallback, const JsonNode& patterns) : fallback_(fallback.number_or(8)) {
    require(patterns.size() <= kMaxTensors, "{} has more than {} keys", patterns.path(), kMaxTensors);
    for (const auto& [pattern, value] : patterns.members())
      patterns_.emplace_back(compiled(pattern), value.number());
  }

  [[nodiscard]] double of(const std::string& module) const {
    const auto matches = [&](const auto& entry) { return std::regex_match(module, entry.first); };
    const auto found = std::ranges::find_if(patterns_, matches);
    return found != patterns_.end() ? found->second : fallback_;
  }

 private:
  /// Refuses what could take a backtracking matcher exponential time.
  static std::regex compiled(std::string_view pattern) {
    const auto repeats =
        std::ranges::count_if(pattern, [](char c) { return std::string_view("*+?{").contains(c); });
    require(std::ssize(pattern) <= kMaxNameBytes && repeats <= 3 && !pattern.contains(")*") &&
                !pattern.contains(")+") && !pattern.contains("){"),
            "the pattern {} is too long, repeats a group, or has more than 3 repeats", in_quotes(pattern));
    try {
      return std::regex(std::format(R"((.*\.)?({}))", pattern));
    } catch (const std::regex_error&) {
      fail("the pattern {} is no regular expression that gyre reads", in_quotes(pattern));
    }
  }

  double fallback_;
  std::vector<std::pair<std::regex, double>> patterns_;
};

/// What a config says about the modules that its tensors name.
class PeftConfig {
 public:
  explicit PeftConfig(const JsonNode& settings)
      : ranks_(settings["r"], settings["rank_pattern"]),
        alphas_(settings["lora_alpha"], settings["alpha_pattern"]),
        stabilized_(settings["use_rslora"].flag_or(false)) {
    refuse_variants(settings);
  }

  [[nodiscard]] double rank(const std::string& module) const { return ranks_.of(module); }
  [[nodiscard]] double scale(const std::string& module) const {
    return alphas_.of(module) / (stabilized_ ? std::sqrt(rank(module)) : rank(module));
  }

 private:
  /// Every variant of LoRA that PEFT has is a key that is off by default, so any unknown one that is on is
  /// refused.
  static void refuse_variants(const JsonNode& settings) {
    static constexpr std::array kKnown{
        // Read here, or told by the tensors.
        "peft_type", "bias", "init_lora_weights", "r", "rank_pattern", "lora_alpha", "alpha_pattern",
        "use_rslora", "target_modules", "exclude_modules", "layers_to_transform", "layers_pattern",
        "fan_in_fan_out",
        // Of no effect on a trained adapter.
        "auto_mapping", "base_model_name_or_path", "ensure_weight_tying", "eva_config", "inference_mode",
        "lora_dropout", "megatron_core", "peft_version", "qalora_group_size", "revision", "runtime_config",
        "task_type"};
    if (settings["peft_type"].text() != "LORA") settings["peft_type"].refuse();
    if (settings["bias"].text_or("none") != "none") settings["bias"].refuse();
    if (const JsonNode start = settings["init_lora_weights"]; start.json().is_string()) {
      const std::string_view kind = start.text();  // most others change the base as PEFT loads them
      if (kind != "gaussian" && kind != "eva" && kind != "orthogonal") start.refuse();
    }
    for (const auto& [key, value] : settings.members()) {
      const bool off = value.json().empty() || (value.json().is_boolean() && !value.flag());
      if (!off && !std::ranges::contains(kKnown, key)) value.refuse();
    }
  }

  ByModule ranks_, alphas_;
  bool stabilized_;
};

}  // namespace gyre::detail
