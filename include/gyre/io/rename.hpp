#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "gyre/io/json.hpp"
#include "gyre/io/settings.hpp"
#include "gyre/io/stored_tensor.hpp"

namespace gyre::detail {

/// Rewrites runs of a name's dot-separated parts, in one pass from the left, the longest run first.
class NameMap {
 public:
  /// Adds the config's "tensor_names" to the built-in rules. The config's document must outlive this.
  explicit NameMap(const Settings& config) : rules_(built_in_.root()) {
    if (config.object("tensor_names").empty()) return;
    rules_.add(*config.find("tensor_names"));
    for (const auto& [name, rule] : rules_.members()) {
      require(rule->is(JsonKind::string) || rule->is(JsonKind::null),
              "tensor_names must map {} to a string or null", in_quotes(name));
    }
  }

  NameMap(NameMap&&) = default;  // a copy would point into the original

  /// "" for a tensor that is dropped.
  [[nodiscard]] std::string apply(std::string_view name) const {
    const JsonMembers& rules = rules_.members();
    std::string result;
    while (!name.empty()) {
      std::string_view run = name;
      while (!rules.contains(run) && run.find('.') != std::string_view::npos)
        run = run.substr(0, run.rfind('.'));
      const auto rule = rules.find(run);
      if (rule != rules.end() && rule->second->is(JsonKind::null)) return "";
      const std::string_view replacement = rule != rules.end() ? rule->second->text() : run;
      require_name_within_limits(replacement);
      if (!result.empty() && !replacement.empty()) result += '.';
      result += replacement;
      name.remove_prefix((std::min)(run.size() + 1, name.size()));
    }
    return result;
  }

 private:
  // PyTorch's wrappers, and RoPE's old buffer.
  JsonDocument built_in_ = parse_json_object(R"({"module": "", "_orig_mod": "", "_fsdp_wrapped_module": "",
      "_checkpoint_wrapped_module": "", "rotary_emb.inv_freq": null})");
  Settings rules_;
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
