#pragma once

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/tensors/stored_tensor.hpp"
#include "gyre/io/tensors/tensor_names.hpp"

namespace gyre::detail {

/// A tensor that may hold a parameter, and the rule that says so.
struct Candidate {
  std::string tensor;
  const TensorRule* rule;
};

/// What the rules say of one parameter.
struct Candidates {
  Site site;
  std::vector<Candidate> alternatives = {};  // at least one
  std::optional<Candidate> last_row = {};
};

/// Applies TensorNames to the names in one checkpoint. Its arguments must outlive it.
class TensorFinder {
 public:
  TensorFinder(const TensorNames& names, const Config& config, const TensorTable& tensors)
      : names_(&names), config_(&config), tensors_(&tensors) {
    const auto base = std::ranges::find_if(names.bases, [&](std::string_view each) { return is_used(each); });
    base_ = base != names.bases.end() ? *base : names.bases.front();
  }

  [[nodiscard]] std::string_view base() const { return base_; }

  [[nodiscard]] Candidates candidates(std::string_view parameter) const {
    static const TensorRule own_name;
    const auto [site, pattern] = site_and_pattern(*config_, parameter);
    const bool in_block = site.block != nullptr;
    const std::string_view module = std::string_view(pattern).substr(0, pattern.rfind('.'));
    const TensorRules& rules = in_block ? names_->block : names_->model;
    Candidates found{site};
    for (const TensorRule& rule : rules) {
      if (rule.parameter != pattern && rule.parameter != module) continue;
      if (rule.when != nullptr && !rule.when(site)) continue;
      const std::string tensor = std::format("{}{}{}", in_block ? names_->block_prefix : "", rule.tensor,
                                             pattern.substr(rule.parameter.size()));
      Candidate candidate{filled(tensor, base_, site), &rule};
      if (rule.storage == Storage::last_row) {
        found.last_row = std::move(candidate);
      } else {
        found.alternatives.push_back(std::move(candidate));
      }
    }
    if (found.alternatives.empty()) found.alternatives.push_back({std::string(parameter), &own_name});
    return found;
  }

  /// The first that exists. If none does, the one that the checkpoint's other names are most like, so that an
  /// error speaks in those.
  [[nodiscard]] Candidate choose(const Candidates& found) const {
    for (const Candidate& candidate : found.alternatives) {
      const auto is_in_name = [&](std::string_view part) { return candidate.tensor.contains(part); };
      if (tensors_->empty() ? std::ranges::any_of(names_->customary, is_in_name)
                            : tensors_->contains(candidate.tensor))
        return candidate;
    }
    return (std::ranges::max)(found.alternatives, {},
                              [&](const Candidate& candidate) { return known_parts(candidate.tensor); });
  }

  [[nodiscard]] bool finds(std::string_view parameter) const {
    return tensors_->contains(choose(candidates(parameter)).tensor);
  }

  /// The checkpoint's tensors that may be left over.
  [[nodiscard]] std::vector<std::string> ignored() const {
    std::vector<std::string> found;
    for (const std::string_view pattern : names_->ignored) {
      const Index layers = pattern.contains("{layer}") ? config_->layers() : 1;
      for (Index layer = 0; layer < layers; ++layer) {
        const std::string name = filled(std::string(pattern), base_, {.layer = layer});
        if (tensors_->contains(name)) found.push_back(name);
        found.append_range(under(name) | std::views::keys);
      }
    }
    return found;
  }

 private:
  static std::string filled(std::string pattern, std::string_view base, const Site& site) {
    const auto fill = [&](std::string_view field, std::string_view value) {
      if (const std::size_t at = pattern.find(field); at != std::string::npos)
        pattern.replace(at, field.size(), value);
    };
    fill("{base}", base);
    fill("{layer}", std::to_string(site.layer));
    fill("{expert}", std::to_string(site.expert));
    return pattern;
  }

  [[nodiscard]] std::ranges::subrange<TensorTable::const_iterator> under(const std::string& module) const {
    return {tensors_->lower_bound(module + '.'), tensors_->lower_bound(module + '/')};  // '/' follows '.'
  }

  [[nodiscard]] bool is_used(std::string_view base) const {
    return std::ranges::any_of(names_->model, [&](const TensorRule& rule) {
      const std::string name = filled(rule.tensor, base, {});
      return rule.tensor.contains("{base}") && (tensors_->contains(name) || !under(name).empty());
    });
  }

  /// How many of a name's leading parts are a module in the checkpoint.
  [[nodiscard]] Index known_parts(const std::string& name) const {
    Index count = 0;
    for (std::size_t end = 0; end < name.size(); ++end) {
      if (name[end] == '.' && !under(name.substr(0, end)).empty()) ++count;
    }
    return count;
  }

  const TensorNames* names_;
  const Config* config_;
  const TensorTable* tensors_;
  std::string_view base_;
};

}  // namespace gyre::detail
