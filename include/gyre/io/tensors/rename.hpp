#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/io/json/node.hpp"
#include "gyre/io/tensors/stored_tensor.hpp"

namespace gyre::detail {

/// Rewrites runs of a name's dot-separated parts, in one pass from the left, the longest run first.
class NameMap {
 public:
  /// Adds the config's "tensor_names" to the built-in rules.
  explicit NameMap(const JsonNode& config) {
    for (const auto& [run, rule] : config["tensor_names"].members()) {
      rule.expect(rule.is_null() || rule.json().is_string(), "a string or null");
      require_whole_parts(run);
      if (!rule.text_or("").empty()) require_whole_parts(rule.text());
      rules_[std::string(run)] = rule.is_null() ? std::nullopt : std::optional<std::string>(rule.text());
    }
  }

  /// "" for a tensor that is dropped.
  [[nodiscard]] std::string apply(std::string_view name) const {
    std::string result;
    while (!name.empty()) {
      std::string_view run = name;
      while (!rules_.contains(run) && run.contains('.')) run = run.substr(0, run.rfind('.'));
      std::string_view replacement = run;
      if (const auto rule = rules_.find(run); rule != rules_.end()) {
        const std::optional<std::string>& given = rule->second;
        if (!given) return "";
        replacement = *given;
      }
      if (!result.empty() && !replacement.empty()) result += '.';
      result += replacement;
      name.remove_prefix((std::min)(run.size() + 1, name.size()));
    }
    return result;
  }

 private:
  /// A pattern, or a prefix with its dot, would match nothing.
  static void require_whole_parts(std::string_view run) {
    within("tensor_names", [&] { require_name_within_limits(run); });
    require(
        run.find_first_of("*?+^$\\|()[]{}") == std::string_view::npos,
        "tensor_names has the pattern {}; a rule is plain text, and applies wherever its parts stand in a "
        "name, so leave out those that vary, or use LoadOptions::rename",
        in_quotes(run));
    require(!run.empty() && !run.starts_with('.') && !run.ends_with('.') && !run.contains(".."),
            "tensor_names has {}, with an empty part; a rule is whole parts of a name, with dots only "
            "between them",
            in_quotes(run));
  }

  /// No replacement drops the tensor. Built in are PyTorch's wrappers, RoPE's old buffer, and
  /// TensorFlow's names in the first BERTs.
  std::map<std::string, std::optional<std::string>, std::less<>> rules_{
      {"module", ""},
      {"_orig_mod", ""},
      {"_fsdp_wrapped_module", ""},
      {"_checkpoint_wrapped_module", ""},
      {"LayerNorm.gamma", "LayerNorm.weight"},
      {"LayerNorm.beta", "LayerNorm.bias"},
      {"rotary_emb.inv_freq", std::nullopt}};
};

inline TensorTable renamed(TensorTable tensors, const NameMap& map,
                           const std::function<std::string(const std::string&)>& rename) {
  TensorTable result;
  for (auto& [stored_name, tensor] : tensors) {
    std::string name = map.apply(stored_name);
    if (rename && !name.empty()) name = rename(name);
    if (!name.empty()) add_tensor(result, name, std::move(tensor));
  }
  return result;
}

}  // namespace gyre::detail
