#include <map>
#include <string>

#include "support/catch.hpp"
#include "support/fixtures.hpp"
#include "support/instruction_sets.hpp"
#include "support/models.hpp"

namespace gyre::test {
namespace {

Config golden_config(const nlohmann::json& golden) {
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

TEMPLATE_TEST_CASE("Each FFN kind gives what PyTorch gives", "", float, double, long double) {
  const std::string kind = GENERATE("dense", "swiglu", "top1", "top2", "shared", "top2_active", "custom");
  CAPTURE(kind);
  constexpr double kModelTolerance = 10 * kTolerance<TestType>;  // a dozen kernels in a row
  const nlohmann::json golden = fixture("models/" + kind);
  Config config = golden_config(golden);
  std::map<std::string, Matrix<TestType>> matrices;
  for (const auto& [name, values] : golden.at("tensors").items())
    matrices[name] = matrix_from<TestType>(values);
  const Transformer<TestType> model(config, matrices);

  const nlohmann::json& counts = golden.at("parameter_counts");
  CHECK(model.parameter_counts() ==
        ParameterCounts{counts.at("total"), counts.at("active_min"), counts.at("active_max")});
  CHECK(model.parameters().size() == matrices.size());

  const TokenMatrix ids = matrix_from<Token>(golden.at("input_ids"));
  const Mask mask = matrix_from<Token>(golden.at("attention_mask"));
  on_each_instruction_set([&] {
    const auto output = model.forward(ids, {.mask = mask, .collect_routing = true});
    CHECK(distance(output.logits, matrix_from<double>(golden.at("logits"))) < kModelTolerance);
    CHECK(std::abs(static_cast<double>(output.aux_loss) - golden.at("aux_loss").get<double>()) <
          kModelTolerance);
    REQUIRE(output.routing.size() == golden.at("routing").size());
    for (std::size_t layer = 0; layer < output.routing.size(); ++layer) {
      CHECK(same_bits(output.routing[layer], matrix_from<Token>(golden.at("routing").at(layer))));
    }
    const auto hidden = model.forward(ids, {.mask = mask, .hidden_states = true}).hidden;
    CHECK(distance(hidden, matrix_from<double>(golden.at("hidden"))) < kModelTolerance);
  });

  if (golden.contains("pooled_imbalance")) {  // from transformers, which computes it in float
    config.aux_loss = AuxLoss::pooled;
    const auto loss =
        static_cast<double>(Transformer<TestType>(config, matrices).forward(ids, {.mask = mask}).aux_loss);
    CHECK(std::abs(loss - config.aux_coefficient * golden.at("pooled_imbalance").get<double>()) < 1e-5);
  }
}

}  // namespace
}  // namespace gyre::test
