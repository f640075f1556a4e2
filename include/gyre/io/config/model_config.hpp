#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/families/common/multimodal.hpp"
#include "gyre/families/families.hpp"
#include "gyre/io/config/native_config.hpp"
#include "gyre/io/tensors/tensor_finder.hpp"
#include "gyre/model/parameters.hpp"

namespace gyre::detail {

inline constexpr std::string_view kNativeFamily = "native";

struct FamilyConfig {
  std::string_view family;
  Config config;
  TensorNames names = {};
};

/// Null for gyre's own layout, whose training code may have a "model_type" of its own.
inline const Family* family_of(const JsonNode& settings) {
  const bool typed = !settings["model_type"].is_null();
  const std::string_view type = settings["model_type"].text_or("");
  std::string known;
  for (const Family& family : kFamilies) {
    if (type == family.name || (type == family.wrapper && !type.empty())) return &family;
    known += std::format("{}{}", known.empty() ? "" : ", ", family.name);
    if (!family.wrapper.empty()) known += std::format(", {}", family.wrapper);
  }
  const bool native = !settings["d_model"].is_absent() && (!typed || !settings["ffn"].is_absent());
  require(native || typed, "{}", R"(it has neither the key "model_type" nor "d_model")");
  require(native, "model_type is {}; gyre runs {}", in_quotes(type), known);
  return nullptr;
}

inline FamilyConfig read_family_config(const Family& family, const JsonNode& settings) {
  require(family.reads_per_layer_config || settings["per_layer_config"].object().empty(),
          "gyre does not implement per_layer_config in this family");
  return {family.name, family.read(settings), family.names()};
}

inline FamilyConfig read_wrapped_config(const Family& family, const JsonNode& settings) {
  const Json keys = text_settings(settings);
  const JsonNode text(keys, "text_config");
  if (text["model_type"].text_or(family.name) != family.name) text["model_type"].refuse();
  refuse_unimplemented(text);
  refuse_other_mask(text, /*causal=*/true);
  FamilyConfig result = read_family_config(family, text);
  add_stop_tokens(settings, result.config);
  return {family.wrapper, result.config, wrapped(result.names)};
}

/// Any config that gyre reads, validated.
inline FamilyConfig read_model_config(const JsonNode& settings, const TensorTable& tensors) {
  const Family* family = family_of(settings);
  refuse_unimplemented(settings);
  FamilyConfig result = family == nullptr ? FamilyConfig{kNativeFamily, read_native_config(settings, tensors)}
                        : settings["model_type"].text() == family->name
                            ? read_family_config(*family, settings)
                            : read_wrapped_config(*family, settings);
  refuse_other_mask(settings, /*causal=*/!result.config.encoder);
  validate(result.config);
  for (const BlockConfig& block : result.config.blocks) {
    const auto* attention = block.find<AttentionConfig>();
    if (attention != nullptr && attention->rope) fit_context(*attention->rope, result.config.context_length);
  }
  return result;
}

/// For a Config that comes with no family: of gyre's own names and then the families', the first that find
/// the most of its parameters, as far as the first block tells.
inline TensorNames likeliest_names(Config config, const TensorTable& tensors) {
  if (config.layers() > 1) config.blocks.resize(1);
  const std::vector<Parameter> sample = parameters(config);
  std::vector<TensorNames> all(1);
  for (const Family& family : kFamilies) all.push_back(family.names());
  return *std::ranges::max_element(all, {}, [&](const TensorNames& names) {
    const TensorFinder finder(names, config, tensors);
    return std::ranges::count_if(sample, [&](const Parameter& each) { return finder.finds(each.name); });
  });
}

}  // namespace gyre::detail
