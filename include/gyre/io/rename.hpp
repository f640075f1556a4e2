#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "gyre/io/settings.hpp"
#include "gyre/io/stored_tensor.hpp"

namespace gyre::detail {

/// Rewrites runs of a name's dot-separated parts, in one pass from the left, the longest run first.
class NameMap {
 public:
  /// Adds the config's "tensor_names" to the built-in rules.
  explicit NameMap(const Settings& config) {
    const nlohmann::json* names = config.object("tensor_names");
    if (names == nullptr) return;
    for (auto entry = names->begin(); entry != names->end(); ++entry) {
      if (!entry->is_string() && !entry->is_null()) {
        fail("tensor_names must map ", in_quotes(entry.key()), " to a string or null");
      }
      rules_[entry.key()] = entry->is_null() ? std::nullopt : std::optional(entry->get<std::string>());
    }
  }

  /// "" for a tensor that is dropped.
  [[nodiscard]] std::string apply(std::string_view name) const {
    std::string result;
    while (!name.empty()) {
      std::string_view run = name;
      while (!rules_.contains(run) && run.find('.') != std::string_view::npos)
        run = run.substr(0, run.rfind('.'));
      const auto rule = rules_.find(run);
      if (rule != rules_.end() && !rule->second) return "";
      const std::string_view replacement = rule != rules_.end() ? *rule->second : run;
      require_name_within_limits(replacement);
      if (!result.empty() && !replacement.empty()) result += '.';
      result += replacement;
      name.remove_prefix((std::min)(run.size() + 1, name.size()));
    }
    return result;
  }

 private:
  // "" removes the run, as for PyTorch's wrappers; no value drops the tensor, as for RoPE's old buffer.
  std::map<std::string, std::optional<std::string>, std::less<>> rules_{
      {"module", ""},
      {"_orig_mod", ""},
      {"_fsdp_wrapped_module", ""},
      {"_checkpoint_wrapped_module", ""},
      {"rotary_emb.inv_freq", std::nullopt}};
};

inline TensorTable renamed(TensorTable tensors, const NameMap& map,
                           const std::function<std::string(const std::string&)>& rename) {
  TensorTable result;
  for (auto& entry : tensors) {
    std::string name = map.apply(entry.first);
    if (rename && !name.empty()) name = rename(name);
    if (!name.empty()) add_tensor(result, name, std::move(entry.second));
  }
  return result;
}

}  // namespace gyre::detail
