#include "io/checkpoints.hpp"

namespace gyre::test {
namespace {

Config config_from(const Path& fixture_folder, const std::string& changes) {
  const ModelFolder folder;
  folder.write("any.json", config_of(fixture_folder, changes).config_json);
  return read_config(folder.path() / "any.json");
}

using Refusal = std::pair<const char*, const char*>;  // changed keys, and part of the message

}  // namespace

TEST_CASE("a transformers config that gyre cannot run rightly is refused by name") {
  for (const auto& refusal : std::vector<Refusal>{
           {R"({"model_type": "mamba"})", R"(any.json: model_type is "mamba")"},
           {R"({"model_type": "mpt", "d_model": 8})", "mpt"},
           {R"({"model_type": null})", "neither"},
           {R"({"hidden_act": "relu2"})", R"(hidden_act is "relu2")"},
           {R"({"rope_scaling": {"type": "dynamic", "factor": 2}})", R"(rope_type is "dynamic")"},
           {R"({"rope_scaling": {"type": "linear"}})", "rope_scaling.factor is missing"},
           {R"({"rope_parameters": {"full_attention": {}}})", "each layer type"},
           {R"({"partial_rotary_factor": 0.5})", "partial_rotary_factor is 0.5"},
           {R"({"quantization_config": {"quant_method": "gptq"}})", R"("gptq"; get the original)"},
           {R"({"is_causal": false})", "is_causal"},
           {R"({"per_layer_config": {"0": {}}})", "per_layer_config"},
           {R"({"layer_types": ["chunked_attention", "full_attention"]})", "chunked_attention"},
           {R"({"layer_types": ["full_attention"]})", "fewer than there are layers"},
           {R"({"use_sliding_window": false})", "use_sliding_window is false"},
           {R"({"hidden_size": "16"})", R"(hidden_size must be a whole number, not "16")"},
           {R"({"hidden_size": 16.5})", "not 16.5"},
           {R"({"tie_word_embeddings": "false"})", "must be true or false"},
           {R"({"vocab_size": 1e30})", "vocab_size must be within range"},
           {R"({"num_hidden_layers": 1000000000})", "num_hidden_layers is 1000000000"},
           {R"({"num_attention_heads": 0})", "num_attention_heads is 0"},
           {R"({"model_type": "mixtral", "num_experts_per_tok": 9})", "num_experts_per_tok is 9"},
           {R"({"model_type": "qwen2_moe", "decoder_sparse_step": 0})", "decoder_sparse_step is 0"},
           {R"({"model_type": "granite", "logits_scaling": 0})", "logits_scaling"}}) {
    CHECK_ERROR(config_from(kFamilyFolders / "qwen2", refusal.first), refusal.second);
  }
}

TEST_CASE("a native config that is incomplete is refused by name") {
  for (const auto& refusal :
       std::vector<Refusal>{{R"({"heads": null})", "heads is missing"},
                            {R"({"ffn": "moe"})", R"(add the keys "activation")"},
                            {R"({"activation": "mish"})", "mish"},
                            {R"({"shared_gate": "tanh"})", "tanh"},
                            {R"({"experts": 3, "expert_widths": [1, 2]})", "experts is 3"},
                            {R"({"expert_widths": []})", "the number of experts is 0"}}) {
    CHECK_ERROR(config_from(kNative, refusal.first), refusal.second);
  }
}

TEST_CASE("a native config's optional keys override its preset") {
  const auto ffn_from = [](const std::string& changes) {
    return config_from(kNative, changes).blocks.front().ffn();
  };
  const FfnConfig top2 = ffn_preset(FfnKind::top2, 15);
  CHECK(ffn_from(R"({"lr": 0.1, "top_k": 40, "model_type": "mine", "hidden": 15.0})") == top2);
  CHECK(ffn_from(R"({"ffn": "moe", "activation": "gelu", "renormalize": true})") == top2);
  CHECK(ffn_from(R"({"experts": 3})").widths == std::vector<Index>{5, 4, 4});
  CHECK(ffn_from(R"({"expert_widths": [1, 2, 3, 4, 5], "activation": "silu", "gated": true, "ffn_bias": true,
                     "experts_per_token": 3, "renormalize": false, "shared_expert": true, "shared_gate": "none"})") ==
        FfnConfig{{1, 2, 3, 4, 5}, Activation::silu, true, 3, false, true, SharedGate::none, true});
  CHECK(config_from(kNative, R"({"layers": 0})").blocks.empty());
}

TEST_CASE("a native config gives its context length under any usual name") {
  CHECK_FALSE(config_from(kNative, "{}").context_length);
  for (const char* key :
       {"context_length", "block_size", "max_seq_len", "seq_len", "n_ctx", "max_position_embeddings"}) {
    CHECK(config_from(kNative, nlohmann::json{{key, 48}}.dump()).context_length == 48);
  }
  CHECK(config_from(kNative, R"({"block_size": 48, "seq_len": 48, "n_ctx": null})").context_length == 48);
  CHECK_ERROR(config_from(kNative, R"({"block_size": 48, "max_seq_len": 64})"),
              "block_size is 48, but max_seq_len is 64");
  CHECK_ERROR(config_from(kNative, R"({"block_size": 0})"), "block_size must be positive");
}

TEST_CASE("YaRN lengthens the context, and never shortens it") {
  const auto length_with = [](const Path& folder, Index positions, const std::string& keys) {
    const std::string changes = std::format(
        R"({{"max_position_embeddings": {}, "rope_scaling": {{"type": "yarn", {}}}}})", positions, keys);
    return config_from(folder, changes).context_length.value_or(0);
  };
  for (const Path& folder : {kNative, kFamilyFolders / "qwen3"}) {
    CHECK(length_with(folder, 40960, R"("factor": 4, "original_max_position_embeddings": 32768)") == 131072);
    CHECK(length_with(folder, 32, R"("factor": 4)") == 128);
    CHECK(length_with(folder, 500, R"("factor": 4, "original_max_position_embeddings": 32)") == 500);
    CHECK(length_with(folder, 100, R"("original_max_position_embeddings": 32)") == 100);
  }
}

TEST_CASE("sampling settings count only under do_sample, and the repetition penalty always") {
  const ModelFolder folder(kFamilyFolders / "llama");
  const auto defaults_from = [&](const std::string& keys) {
    folder.write("generation_config.json", '{' + keys + '}');
    return read_config(folder.path()).generation;
  };
  const std::string all =
      R"("temperature": 0.6, "top_k": 20, "top_p": 0.9, "min_p": 0.1, "repetition_penalty": 1.2)";
  const GenerationDefaults greedy = defaults_from(all);
  CHECK((greedy.repetition_penalty == 1.2 && !greedy.temperature && !greedy.top_k && !greedy.top_p &&
         !greedy.min_p));
  const GenerationDefaults given = defaults_from(all + R"(, "do_sample": true, "max_time": Infinity)");
  CHECK((given.temperature == 0.6 && given.top_k == 20 && given.top_p == 0.9 && given.min_p == 0.1));
  const GenerationDefaults bare = defaults_from(R"("do_sample": true, "top_k": null)");
  CHECK((bare.temperature == 1.0 && bare.top_k == 50 && !bare.top_p && !bare.min_p &&
         !bare.repetition_penalty));
  CHECK(defaults_from(R"("do_sample": true, "top_k": 0)").top_k == 0);
  CHECK_ERROR(defaults_from(R"("do_sample": true, "top_p": 2)"),
              "generation_config.json: top_p must be from 0 to 1");
  CHECK_ERROR(defaults_from(R"("repetition_penalty": 0)"), "repetition_penalty must be positive");
}

TEST_CASE("a family's config.json stands in for a missing generation_config.json") {
  const std::string keys = R"({"do_sample": true, "top_k": 7})";
  CHECK(config_from(kFamilyFolders / "llama", keys).generation.top_k == 7);
  CHECK_FALSE(config_from(kNative, keys).generation.top_k);
}

TEST_CASE("a null count of KV heads means as many as heads") {
  const Config config = config_from(kFamilyFolders / "qwen2", R"({"num_key_value_heads": null})");
  CHECK(config.blocks.front().attention().kv_heads == 2);
}

TEST_CASE("stop tokens come from both config files, as a number or a list") {
  const ModelFolder folder(kFamilyFolders / "llama");
  CHECK(read_config(folder.path()).stop_tokens == std::vector<Token>{2});
  folder.write("generation_config.json", R"({"eos_token_id": [7, 2, -1, 5000]})");
  CHECK(load(folder.path()).config().stop_tokens == std::vector<Token>{2, 7});
  folder.write("generation_config.json", R"({"eos_token_id": "</s>"})");
  CHECK_ERROR(load(folder.path()), "generation_config.json: eos_token_id must be");
}

TEST_CASE("config.json loads as editors save it, or says why not") {
  const ModelFolder folder(kNative);
  const std::string text = read_file(kNative / "config.json");
  folder.write("config.json", "\xEF\xBB\xBF" + text + "\r\n\r\n");
  CHECK(is_the_native_model(load(folder.path())));
  for (const auto& refusal : std::vector<std::pair<std::string, std::string>>{
           {"\xFF\xFE{", "UTF-16"},
           {"{\n\"layers\": 1,\n}", "line 3"},
           {"[]", "must be an object"},
           {"{}", "no keys"},
           {std::string(to_size(kMaxNesting) + 1, '['), "nested deeper"},
           {std::string(to_size(kMaxConfigBytes) + 1, ' '), "the limit is 1048576"}}) {
    folder.write("config.json", refusal.first);
    CHECK_ERROR(load(folder.path()), refusal.second);
  }
}

TEST_CASE("Python's NaN and Infinity matter only under a key that is read") {
  const std::string unread = R"({"best": [Infinity, -Infinity, NaN], "note": "\" NaN"})";
  const detail::Json json = detail::parse_settings(unread);
  CHECK(detail::JsonNode(json)["note"].text() == "\" NaN");
  CHECK(is_the_native_model(load(kNative, {.config_json = unread})));
  CHECK_ERROR(load(kNative, {.config_json = R"({"rope_theta": NaN})"}),
              R"(rope_theta must be a finite number, not "NaN")");
}

TEST_CASE("the values in all of a JSON text are limited") {
  std::string text = R"({"a": [)";
  for (Index count = 3; count < kMaxJsonValues; ++count) text += "0,";
  CHECK(detail::parse_json_object(text + "0]}").size() == 1);
  CHECK_ERROR(detail::parse_json_object(text + "0,0]}"), "over the limit");
}

TEST_CASE("of two equal keys in a config the later counts, as in Python") {
  CHECK(load(kNative, {.config_json = R"({"rms_norm_eps": 0.5, "rms_norm_eps": 0.25})"})
            .config()
            .norm_epsilon == 0.25);
}

TEST_CASE("brackets inside JSON strings are not nesting") {
  CHECK(detail::parse_json_object(R"({"a": "\")" + std::string(100, '[') + "\"}").size() == 1);
}

}  // namespace gyre::test
