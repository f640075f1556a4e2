#include <string>

#include "support/golden_models.hpp"
#include "support/instruction_sets.hpp"

namespace gyre::test {
namespace {

TEMPLATE_TEST_CASE("Each FFN kind gives what PyTorch gives", "", float, double, long double) {
  const std::string kind = GENERATE("dense", "swiglu", "top1", "top2", "shared", "top2_active", "custom");
  CAPTURE(kind);
  constexpr double kModelTolerance = 10 * kTolerance<TestType>;  // a dozen kernels in a row
  const nlohmann::json golden = fixture("models/" + kind);
  Config config = golden_config(golden);
  const auto matrices = golden_matrices<TestType>(golden);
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
