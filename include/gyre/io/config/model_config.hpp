#pragma once

#include <string>
#include <string_view>

#include "gyre/io/config/hub_config.hpp"
#include "gyre/io/config/native_config.hpp"

namespace gyre::detail {

inline constexpr std::string_view kNativeFamily = "native";

struct FamilyConfig {
  std::string_view family;
  Config config;
};

/// Null for gyre's own layout, whose training code may have a "model_type" of its own.
inline const Family* family_of(const JsonNode& settings) {
  const bool typed = !settings["model_type"].is_null();
  const std::string_view type = settings["model_type"].text_or("");
  std::string known;
  for (const Family& family : kFamilies) {
    if (type == family.name) return &family;
    known = std::format("{}{}{}", known, known.empty() ? "" : ", ", family.name);
  }
  const bool native = !settings["d_model"].is_absent() && (!typed || !settings["ffn"].is_absent());
  require(native || typed, "{}", R"(it has neither the key "model_type" nor "d_model")");
  require(native, "model_type is {}; gyre runs {}", in_quotes(type), known);
  return nullptr;
}

/// Any config that gyre reads, validated.
inline FamilyConfig read_model_config(const JsonNode& settings, const TensorTable& tensors) {
  const Family* family = family_of(settings);
  refuse_unimplemented(settings);
  FamilyConfig result = family != nullptr
                            ? FamilyConfig{family->name, read_hub_config(settings, *family)}
                            : FamilyConfig{kNativeFamily, read_native_config(settings, tensors)};
  validate(result.config);
  for (const BlockConfig& block : result.config.blocks) {
    if (block.attention().rope) lengthen_context(*block.attention().rope, result.config.context_length);
  }
  return result;
}

}  // namespace gyre::detail
