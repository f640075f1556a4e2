#include <array>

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
    const std::string file = read_file(kFamilyFolders / family / "model.safetensors");
    auto model = load_bytes(file, {.config_json = config.dump()});
    CHECK(model.config().context_length == golden["context_length"].get<Index>());
    const TokenMatrix ids = matrix_from<Token>(golden["ids"]);
    if (golden["name"] == "long factors") {
      CHECK_ERROR(model.forward(ids), "the short factors of long RoPE end at 23 positions");
      model = load_bytes(file, {.config_json = config.dump(), .context_length = ids.cols()});
    }

    const auto output = model.forward(ids);
    const auto logits = matrix_from<float>(golden["logits"]);
    CHECK(distance(output.logits.bottomRows(logits.rows()), logits) < kLogitTolerance);
    if (const auto loss = optional_from<double>(golden["aux_loss"])) {
      CHECK(std::abs(output.aux_loss - *loss) < kLogitTolerance * *loss);
    }
    CHECK(model.parameter_counts() == ParameterCounts{golden["total"], golden["active"], golden["active"]});
    CHECK(model.config().norm_epsilon == golden["epsilon"].get<double>());
  }
}

TEST_CASE("a family's absent sizes are transformers' defaults") {
  const nlohmann::json cases = fixture("families/defaults");
  REQUIRE(cases.size() + fixture("encoders/defaults").size() == detail::kFamilies.size());
  const ModelFolder folder;
  for (const nlohmann::json& golden : cases) {
    INFO(golden["family"]);
    folder.write("config.json", R"({"model_type": )" + golden["family"].dump() + '}');
    const Config config = read_config(folder.path());
    CHECK(parameter_counts(config) == ParameterCounts{golden["total"], golden["active"], golden["active"]});
    const auto attending = std::ranges::find_if(
        config.blocks, [](const BlockConfig& block) { return block.find<AttentionConfig>() != nullptr; });
    CHECK(attending->attention().heads == golden["heads"].get<Index>());
    CHECK(attending->attention().window == optional_from<Index>(golden["window"]));
  }
}

TEST_CASE("a multimodal checkpoint runs as its language model, and the rest stays unread") {
  for (const nlohmann::json& golden : fixture("families/wrapped")) {
    const std::string family = golden["family"];
    INFO(family);
    const Checkpoint checkpoint(kFamilyFolders / family);
    const auto logits = matrix_from<float>(golden["logits"]);
    const auto output = load(checkpoint).forward(matrix_from<Token>(golden["ids"]));
    CHECK(distance(output.logits.bottomRows(logits.rows()), logits) < kLogitTolerance);
    CHECK(checkpoint.family() == family);
    CHECK(checkpoint.weight_bytes() == Checkpoint(kFamilyFolders / (family + "_text")).weight_bytes());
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
  const auto mixed = load_bytes(safetensors_of(tensors), config_of(folder));
  const TokenMatrix ids = sample_in("native").ids;
  CHECK(distance(mixed.forward(ids).logits, load(folder).forward(ids).logits) < kTolerance<float>);
  if (instruction_set() != InstructionSet::amx)
    CHECK(have_same_logits(mixed, load(folder)));  // it sums bf16 in blocks
}

TEST_CASE("a missing expert is named as its family spells it") {
  RawTensors tensors = tensors_in(kFamilyFolders / "mixtral");
  const std::string name = "model.layers.1.block_sparse_moe.experts.2.w3.weight";
  REQUIRE(tensors.erase(name) == 1);
  CHECK_ERROR(load_bytes(safetensors_of(tensors), config_of(kFamilyFolders / "mixtral")),
              name + "\" is missing");
}

TEST_CASE("a fused tensor that does not fit is named, with the shape that it should be stored in") {
  CHECK_ERROR(load(kFamilyFolders / "mixtral_fused", {.config_json = R"({"intermediate_size": 7})"}),
              R"(down_proj" has shape [3, 16, 6], but the config implies [3, 16, 7])");
  const Path folder = kFamilyFolders / "gpt2";
  RawTensors tensors = tensors_in(folder);
  tensors.at("transformer.h.1.attn.c_attn.weight").shape = {48, 16};
  CHECK_ERROR(load_bytes(safetensors_of(tensors), config_of(folder)),
              R"(h.1.attn.c_attn.weight" has shape [48, 16], but the config implies [16, 48])");
}

TEST_CASE("GPT-2 loads with or without its prefix, and with mask buffers of any type") {
  const Path folder = kFamilyFolders / "gpt2";
  const std::string base = GENERATE("transformer.", "");
  RawTensors tensors;
  for (const auto& [name, tensor] : tensors_in(folder))
    tensors[base + name.substr(name.find('.') + 1)] = tensor;
  tensors[base + "h.0.attn.bias"] = {"BOOL", {1, 1, 2, 2}, std::string(4, '\1')};
  tensors[base + "h.1.attn.bias"] = {"U8", {1, 1, 2, 2}, std::string(4, '\1')};
  tensors[base + "h.1.attn.masked_bias"] = {"F32", {}, raw_numbers(std::vector{-1e4F})};
  CHECK(have_same_logits(load_bytes(safetensors_of(tensors), config_of(folder)), load(folder)));
  tensors.erase(base + "wte.weight");
  CHECK_ERROR(load_bytes(safetensors_of(tensors), config_of(folder)), '"' + base + "wte.weight\" is missing");
}

TEST_CASE("what a family has and gyre lacks is refused by name") {
  for (const auto& [family, changes, message] : std::vector<std::array<std::string, 3>>{
           {"gpt2", R"({"add_cross_attention": true})", "add_cross_attention"},
           {"gpt2", R"({"n_head": 3})", "n_head is 3"},
           {"gpt2", R"({"activation_function": "mish"})", R"(activation_function is "mish")"},
           {"gemma3_text", R"({"attn_logit_softcapping": 50})", "attn_logit_softcapping is 50"},
           {"gemma3_text", R"({"final_logit_softcapping": 30})", "final_logit_softcapping is 30"},
           {"gemma3_text", R"({"use_bidirectional_attention": true})", "use_bidirectional_attention"},
           {"gemma3_text", R"({"rope_parameters": {"rope_theta": 5}})",
            R"(rope_parameters has "rope_theta")"},
           {"gemma3_text", R"({"rope_scaling": {"rope_type": "dynamic"}})", R"(rope_type is "dynamic")"},
           {"gemma3_text", R"({"sliding_window": null})", "sliding_window is null"},
           {"gemma3_text", R"({"sliding_window": null, "layer_types": null})", "sliding_window is null"},
           {"gemma4_text", R"({"enable_moe_block": true})", "enable_moe_block is true"},
           {"gemma4_text", R"({"attention_k_eq_v": true})", "attention_k_eq_v is true"},
           {"gemma4_text", R"({"use_bidirectional_attention": "all"})",
            R"(use_bidirectional_attention is "all")"},
           {"gemma4_text", R"({"per_layer_config": {"1": {"sliding_window": 2}}})",
            "per_layer_config.1.sliding_window"},
           {"gemma4_text", R"({"num_kv_shared_layers": 4})", "leaves layer 1 no cache to share"},
           {"lfm2", R"({"layer_types": ["conv", "mamba", "conv"]})", R"(layer_types[1] is "mamba")"},
           {"qwen3_5", R"({"text_config": {"model_type": "llama"}})", R"(text_config.model_type is "llama")"},
           {"gemma3_text", R"({"query_pre_attn_scalar": 0})", "query_pre_attn_scalar"}}) {
    const std::string error = error_of([&] { load(kFamilyFolders / family, {.config_json = changes}); });
    check_message(error, message, __FILE__, __LINE__);
  }
}

}  // namespace gyre::test
