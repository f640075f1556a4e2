#include "io/checkpoints.hpp"

namespace gyre::test {
namespace {

const Path kLlamaBase = kFamilyFolders / "llama";
const Path kLlamaAdapter = GYRE_FIXTURES "/gradients/llama_adapter";

TEST_CASE("an adapter gives PEFT's logits, by its path or beside its base") {
  for (const nlohmann::json& golden : fixture("gradients/adapters")) {
    const std::string family = golden["family"];
    CAPTURE(family);
    const Path adapter = GYRE_FIXTURES "/gradients/" + family + "_adapter";
    const auto model = load(kFamilyFolders / family, {.adapter = adapter});
    CHECK(distance(model.forward(matrix_from<Token>(golden["ids"])).logits.bottomRows(2),
                   matrix_from<float>(golden["logits"])) < kLogitTolerance);

    const ModelFolder both(kFamilyFolders / family);
    std::filesystem::copy(adapter, both.path());
    CHECK(have_same_logits(load(both.path()), model));
    CHECK(have_same_logits(load(both.path() / "model.safetensors"), load(kFamilyFolders / family)));
  }
}

TEST_CASE("an adapter fits a base that was saved without the prefix of its names") {
  const ModelFolder bare(kFamilyFolders / "gpt2");
  RawTensors tensors;
  for (const auto& [name, tensor] : tensors_in(bare.path()))
    tensors[name.substr(name.find('.') + 1)] = tensor;
  bare.write("model.safetensors", safetensors_of(tensors));
  const LoadOptions options{.adapter = GYRE_FIXTURES "/gradients/gpt2_adapter"};
  CHECK(have_same_logits(load(bare.path(), options), load(kFamilyFolders / "gpt2", options)));
}

TEST_CASE("merged weights are not rounded back to the type of the base") {
  const Checkpoint checkpoint(kLlamaBase, {.adapter = kLlamaAdapter});
  CHECK(checkpoint.source()("blocks.0.attention.q.weight", {16, 16}).format == Format::f32);
  CHECK(checkpoint.source()("embedding.weight", {11, 16}).format == Format::bf16);
}

TEST_CASE("a setting of an adapter that gyre lacks is refused by name") {
  const auto [change, message] = GENERATE(table<const char*, const char*>({
      {R"({"use_dora": true})", "use_dora is true"},
      {R"({"peft_type": "IA3"})", "peft_type is \"IA3\""},
      {R"({"bias": "all"})", "bias is \"all\""},
      {R"({"modules_to_save": ["lm_head"]})", "modules_to_save is a list"},
      {R"({"init_lora_weights": "pissa"})", "init_lora_weights is \"pissa\""},
      {R"({"a_later_variant": {"on": 1}})", "a_later_variant is an object"},
      {R"({"rank_pattern": {"(a*)*b": 1}})", "repeats a group"},
      {R"({"alpha_pattern": {"[": 1}})", "no regular expression"},
      {R"({"r": 4})", "has shape [2, 6], but the config implies [4, 6]"},
  }));
  const ModelFolder adapter(kLlamaAdapter);
  nlohmann::json config = fixture("gradients/llama_adapter/adapter_config");
  config.update(nlohmann::json::parse(change));
  adapter.write("adapter_config.json", config.dump());
  CHECK_ERROR(load(kLlamaBase, {.adapter = adapter.path()}), message);
}

TEST_CASE("an adapter that does not fit its base, or has none, is refused") {
  CHECK_ERROR(load(kFamilyFolders / "gpt2", {.adapter = kLlamaAdapter}),
              "base_model.model.model.layers.0.mlp.down_proj.lora_A");
  CHECK_ERROR(load(kLlamaAdapter), "load its base model, \"tiny/llama\"");
  CHECK_ERROR(read_config(kLlamaAdapter), "only a LoRA adapter");
  CHECK_ERROR(load(kLlamaAdapter / "adapter_model.safetensors"), "is of a LoRA adapter");
  CHECK_ERROR(load(kLlamaBase, {.adapter = kLlamaBase}),
              "adapter_config.json: a LoRA adapter needs this file");
}

}  // namespace
}  // namespace gyre::test
