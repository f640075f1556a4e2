#include "io/checkpoints.hpp"

namespace gyre::test {

TEST_CASE("each family computes what transformers does") {
  const nlohmann::json cases = fixture("families/cases");
  REQUIRE(cases.size() > detail::kFamilies.size());
  for (const nlohmann::json& golden : cases) {
    const std::string family = golden["family"];
    INFO(family << ": " << golden["name"]);
    nlohmann::json config = fixture("families/" + family + "/config");
    for (const nlohmann::json& key : golden["dropped"]) config.erase(key.get<std::string>());
    config.update(golden["changes"]);
    const auto model =
        load_bytes(read_file(kFamilyFolders / family / "model.safetensors"), {.config_json = config.dump()});

    const auto output = model.forward(matrix_from<Token>(golden["ids"]));
    const auto logits = matrix_from<float>(golden["logits"]);
    CHECK(distance(output.logits.bottomRows(logits.rows()), logits) < kLogitTolerance);
    if (const auto loss = optional_from<double>(golden["aux_loss"])) {
      CHECK(std::abs(output.aux_loss - *loss) < kLogitTolerance * *loss);
    }
    CHECK(model.parameter_counts() == ParameterCounts{golden["total"], golden["active"], golden["active"]});
    CHECK(model.config().context_length == golden["context_length"].get<Index>());
    CHECK(model.config().norm_epsilon == golden["epsilon"].get<double>());
  }
}

TEST_CASE("a family's absent sizes are transformers' defaults") {
  const nlohmann::json cases = fixture("families/defaults");
  REQUIRE(cases.size() == detail::kFamilies.size());
  const ModelFolder folder;
  for (const nlohmann::json& golden : cases) {
    INFO(golden["family"]);
    folder.write("config.json", R"({"model_type": )" + golden["family"].dump() + '}');
    const Config config = read_config(folder.path());
    CHECK(parameter_counts(config) == ParameterCounts{golden["total"], golden["active"], golden["active"]});
    CHECK(config.blocks.front().attention().heads == golden["heads"].get<Index>());
    CHECK(config.blocks.front().attention().window == optional_from<Index>(golden["window"]));
  }
}

TEST_CASE("fused experts equal separate ones") {
  const std::string family = GENERATE("mixtral", "granitemoe");
  CHECK(have_same_logits(load(kFamilyFolders / family), load(kFamilyFolders / (family + "_fused"))));
}

TEST_CASE("a shared expert's gate may be stored in another type than the router") {
  const Path folder = kFamilyFolders / "qwen2_moe";
  RawTensors tensors = tensors_in(folder);
  RawTensor& gate = tensors.at("model.layers.0.mlp.shared_expert_gate.weight");
  std::string widened;  // a bf16 is the upper half of an f32
  for (std::size_t at = 0; at < gate.data.size(); at += 2)
    widened += little_endian(0, 2) + gate.data.substr(at, 2);
  gate = {"F32", gate.shape, widened};
  CHECK(have_same_logits(load_bytes(safetensors_of(tensors), config_of(folder)), load(folder)));
}

TEST_CASE("a missing expert is named as its family spells it") {
  RawTensors tensors = tensors_in(kFamilyFolders / "mixtral");
  const std::string name = "model.layers.1.block_sparse_moe.experts.2.w3.weight";
  REQUIRE(tensors.erase(name) == 1);
  CHECK_ERROR(load_bytes(safetensors_of(tensors), config_of(kFamilyFolders / "mixtral")),
              name + "\" is missing");
}

}  // namespace gyre::test
