#pragma once

#include <string>

#include "support/catch.hpp"
#include "support/fixtures.hpp"
#include "support/models.hpp"

// The models in fixtures/models.

namespace gyre::test {

inline Config golden_config(const nlohmann::json& golden) {
  const nlohmann::json& sizes = golden.at("config");
  Config config = make_config({.vocab_size = sizes.at("vocab_size"),
                               .d_model = sizes.at("d_model"),
                               .layers = sizes.at("layers"),
                               .heads = sizes.at("heads"),
                               .hidden = sizes.at("hidden"),
                               .ffn = ffn_kind_named(sizes.at("ffn").get<std::string>()).value_or(FfnKind{}),
                               .aux_coefficient = sizes.at("aux_coefficient")});
  if (!golden.contains("settings")) return config;
  const nlohmann::json& settings = golden.at("settings");
  REQUIRE(settings.at("activation") == "relu");
  for (BlockConfig& block : config.blocks) {
    block.ffn() = {
        .widths = settings.at("widths"),
        .activation = Activation::relu,
        .gated = settings.at("gated"),
        .top_k = settings.at("top_k"),
        .renormalize = settings.at("renormalize"),
        .shared_expert = settings.at("shared_expert"),
        .shared_gate = settings.at("shared_gate").get<bool>() ? SharedGate::sigmoid : SharedGate::none};
  }
  return config;
}

template <class Scalar>
NamedMatrices<Scalar> golden_matrices(const nlohmann::json& golden) {
  NamedMatrices<Scalar> matrices;
  for (const auto& [name, values] : golden.at("tensors").items())
    matrices[name] = matrix_from<Scalar>(values);
  return matrices;
}

}  // namespace gyre::test
