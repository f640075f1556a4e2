#include <limits>

#include "io/checkpoints.hpp"
#include "support/models.hpp"

namespace gyre::test {
namespace {

/// A mixer from outside the library, with a number in its tensors' names.
template <class Scalar>
class OneProjection {
 public:
  OneProjection(bool bias, Index d_model, WeightReader<Scalar>& weights, const std::string& prefix)
      : projection_(weights.linear(prefix + "stages.0", d_model, d_model, bias)) {}

  void apply(View<const Scalar> x, const Target<Scalar>& out, Workspace& workspace) const {
    projection_.apply(x, out, workspace);
  }

 private:
  Linear<Scalar> projection_;
};

}  // namespace

TEST_CASE("a folder, a file and bytes load alike") {
  CHECK(is_the_native_model(load(kNative)));
  CHECK(is_the_native_model(load(kNative / "model.safetensors")));
  const std::string file = read_file(kNative / "model.safetensors");
  CHECK(is_the_native_model(load(bytes_of(file), config_of(kNative))));
  CHECK_ERROR(load_bytes(file, {}), "it has no config");

  const Sample sample = sample_in("native");
  CHECK(distance(load<double>(kNative).forward(sample.ids).logits, sample.logits) < kLogitTolerance);
}

TEST_CASE("the caller's Config stands in for the checkpoint's") {
  for (const Path& folder :
       {kNative, kFamilyFolders / "olmoe", kFamilyFolders / "gpt2", kFamilyFolders / "gemma3_text"}) {
    const auto model = load_bytes(read_file(folder / "model.safetensors"), {.config = read_config(folder)});
    CHECK(have_same_logits(model, load(folder)));
  }
}

TEST_CASE("a model of any shape loads under gyre's own names, given its Config") {
  Config config = varied_config();
  config.norm = GENERATE(NormKind::layer, NormKind::rms_offset);
  config.learned_positions = 32;
  config.blocks[0].branches = {{.name = "own",
                                .mixer = custom_mixer<OneProjection<float>>(true),
                                .output_norm = true,
                                .sum_norm = true}};
  config.blocks[1].parallel = true;
  const auto matrices = random_parameters<float>(config);
  RawTensors tensors;
  for (const Parameter& parameter : parameters(config)) {
    const Matrix<float>& numbers = matrices.at(parameter.name);
    tensors[parameter.name] = {"F32", parameter.shape,
                               raw_numbers(std::vector(numbers.data(), numbers.data() + numbers.size()))};
  }
  CHECK(have_same_logits(load_bytes(safetensors_of(tensors), {.config = config}),
                         Transformer<float>(config, matrices)));
  REQUIRE(tensors.erase("blocks.0.own.stages.0.bias") == 1);
  CHECK_ERROR(load_bytes(safetensors_of(tensors), {.config = config}),
              R"("blocks.0.own.stages.0.bias" is missing)");
}

TEST_CASE("a Checkpoint tells formats and sizes without reading weights") {
  const Checkpoint checkpoint(kFamilyFolders / "qwen2_moe");
  CHECK(checkpoint.family() == "qwen2_moe");
  CHECK(checkpoint.format_of("blocks.0.ffn.router.weight") == Format::bf16);
  CHECK(checkpoint.weight_bytes() == 2 * parameter_counts(checkpoint.config()).total);
  CHECK_ERROR(checkpoint.format_of("nothing"), "nothing");
  CHECK_ERROR(checkpoint.source()("norm.weight", {3}), "has shape [16], not [3]");
}

TEST_CASE("tied weights load under either name or both, and count once") {
  RawTensors tensors = tensors_in(kNative);
  tensors["head.weight"] = tensors.at("embedding.weight");
  tensors.erase(GENERATE("embedding.weight", "head.weight", ""));
  const auto model = load_bytes(safetensors_of(tensors));
  CHECK(is_the_native_model(model));
  CHECK(model.parameter_counts() == load(kNative).parameter_counts());
}

TEST_CASE("tied weights that differ are refused") {
  RawTensors tensors = tensors_in(kNative);
  tensors["head.weight"] = tensors.at("embedding.weight");
  tensors["head.weight"].data.back() ^= 1;
  CHECK_ERROR(load_bytes(safetensors_of(tensors)), R"(set "tie_word_embeddings" to false)");
  const LoadOptions untied = config_of(kNative, R"({"tie_word_embeddings": false})");
  CHECK_FALSE(load_bytes(safetensors_of(tensors), untied).config().tied_head);
  CHECK_ERROR(load(kNative, untied), R"("head.weight" is missing)");
}

TEST_CASE("wrappers' parts of names are removed") {
  const std::string prefix = GENERATE("module.", "_orig_mod.", "module._orig_mod.");
  RawTensors tensors;
  for (const auto& [name, tensor] : tensors_in(kNative)) {
    tensors[prefix + (name.starts_with("blocks.0.") ? "blocks.0._orig_mod" + name.substr(8) : name)] = tensor;
  }
  tensors["blocks.0.attention.rotary_emb.inv_freq"] = {"F32", {0}, ""};
  CHECK(is_the_native_model(load_bytes(safetensors_of(tensors))));
  tensors["norm.weight"] = tensors.at(prefix + "norm.weight");
  CHECK_ERROR(load_bytes(safetensors_of(tensors)), R"(two tensors go by the name "norm.weight")");
}

TEST_CASE("a function renames and drops tensors") {
  RawTensors tensors{{"step", {"I64", {}, little_endian(7, 8)}}};
  for (const auto& [name, tensor] : tensors_in(kNative)) tensors["net/" + name] = tensor;
  LoadOptions options = config_of(kNative);
  options.rename = [](const std::string& name) { return name.substr(4); };
  CHECK(is_the_native_model(load_bytes(safetensors_of(tensors), options)));
}

TEST_CASE("tensor_names rewrites whole parts, the longest run first, once") {
  const detail::Json keys = detail::parse_settings(
      R"({"tensor_names": {"a": "b", "b": "a", "a.x": "y.z", "model": "", "ema": null}})");
  const detail::NameMap map{detail::JsonNode(keys)};
  CHECK(map.apply("model.a.b.aa.weight") == "b.a.aa.weight");
  CHECK(map.apply("b.a.x.x") == "a.y.z.x");
  CHECK(map.apply("model.ema.weight").empty());
  CHECK_ERROR(load(kNative, {.config_json = R"({"tensor_names": {"a": 1}})"}), "a string or null");
}

TEST_CASE("a rule of tensor_names that could match nothing is refused") {
  const auto load_with = [](const std::string& from, const std::string& to) {
    return load(kNative, {.config_json = nlohmann::json{{"tensor_names", {{from, to}}}}.dump()});
  };
  for (const std::string pattern :
       {"blocks.*.moe", "*", R"(h\.(\d+))", "^net", "layers.{}.mlp", "fc[12]", "fc?"}) {
    CHECK_ERROR(load_with(pattern, "x"), "tensor_names has the pattern");
  }
  for (const std::string run : {"net.", ".net", "a..b", ""}) CHECK_ERROR(load_with(run, ""), "an empty part");
  CHECK_ERROR(load_with("blocks", "layers.*"), "the pattern");
  CHECK_ERROR(load_with(std::string(257, 'a'), ""), "over the limit");
}

TEST_CASE("transformers' names load without their \"model.\"") {
  const Path folder = kFamilyFolders / GENERATE("llama", "smollm3", "qwen2_moe");
  RawTensors tensors;
  for (const auto& [name, tensor] : tensors_in(folder))
    tensors[name.substr(name.starts_with("model.") ? 6 : 0)] = tensor;
  REQUIRE(tensors.contains("norm.weight"));
  CHECK(have_same_logits(load_bytes(safetensors_of(tensors), config_of(folder)), load(folder)));
  CHECK(have_same_logits(load_bytes(safetensors_of(tensors), {.config = read_config(folder)}), load(folder)));
}

TEST_CASE("a Checkpoint that was moved from still loads") {
  Checkpoint first(kNative);
  const Checkpoint second = std::move(first);  // NOLINT(performance-move-const-arg)
  CHECK(is_the_native_model(load(first)));     // NOLINT(bugprone-use-after-move)
  CHECK(is_the_native_model(load(second)));
}

TEST_CASE("a tensor that does not fit is named") {
  RawTensors tensors = tensors_in(kNative);
  const std::string name = "blocks.0.attention.k.weight";
  const auto refusal = [&] { return error_of([&] { load_bytes(safetensors_of(tensors)); }); };
  const auto check_says = [&](const std::string& part) {
    check_message(refusal(), part, __FILE__, __LINE__);
  };
  SECTION("missing") {
    tensors.erase(name);
    check_says(name + "\" is missing");
  }
  SECTION("left over") {
    tensors["blocks.1.norm1.weight"] = tensors.at("norm.weight");
    check_says("no place for \"blocks.1.norm1.weight");
  }
  SECTION("misshapen") {
    tensors.at(name).shape = {4, 16};
    check_says(name + "\" has shape [4, 16], but the config implies [8, 8]");
  }
  SECTION("of integers") {
    tensors.at(name).type = "I32";
    check_says(name + R"(" has type "I32")");
  }
  SECTION("quantized") {
    tensors["blocks.0.attention.k.qweight"] = tensors.at(name);
    check_says("GPTQ");
  }
  SECTION("NaN") {
    tensors.at(name).data.replace(20, 4, raw_numbers(std::vector{std::numeric_limits<float>::quiet_NaN()}));
    check_says(name);
  }
}

TEST_CASE("a config's sizes are held against the file before anything is allocated") {
  CHECK_ERROR(load(kNative, {.config_json = R"({"vocab_size": 16000000, "d_model": 1000000})"}),
              "has shape [11, 8]");
  const auto model = load(kNative, {.config_json = R"({"max_position_embeddings": 1000000000000})"});
  CHECK(is_the_native_model(model));
  CHECK(model.make_sequence_cache().capacity() <= 256);
}

TEST_CASE("the count and widths of native experts come from the tensors") {
  RawTensors tensors = tensors_in(kNative);
  for (const std::string role : {"up", "down"}) tensors.erase("blocks.0.ffn.experts.3." + role + ".weight");
  RawTensor& router = tensors.at("blocks.0.ffn.router.weight");
  router = {"F32", {3, 8}, router.data.substr(0, 3 * 8 * sizeof(float))};
  const std::string file = safetensors_of(tensors);
  const auto model = load_bytes(file, config_of(kNative, R"({"hidden": 100})"));
  CHECK(model.config().blocks.front().ffn().widths == std::vector<Index>{4, 3, 3});
  CHECK_ERROR(load_bytes(file, config_of(kNative, R"({"experts": 4})")), "router");
}

TEST_CASE("f16 weights that give q = k = 300 compute as f32 ones do") {
  RawTensors narrow = tensors_in(kNative);
  RawTensors wide = narrow;
  std::vector<float> numbers(64);
  for (std::size_t row = 0; row < 8; ++row) numbers[row * 9] = 300;
  for (const char* name : {"blocks.0.attention.q.weight", "blocks.0.attention.k.weight"}) {
    wide.at(name).data = raw_numbers(numbers);
    narrow.at(name) = {"F16", {8, 8}, raw_numbers(std::vector<Eigen::half>(numbers.begin(), numbers.end()))};
  }
  const TokenMatrix ids = sample_in("native").ids;
  CHECK(distance(load_bytes(safetensors_of(narrow)).forward(ids).logits,
                 load_bytes(safetensors_of(wide)).forward(ids).logits) < kLogitTolerance);
}

TEST_CASE("progress rises to the weights' size, and a throw cancels") {
  const Path folder = kFamilyFolders / "qwen2_moe";
  const Index size = Checkpoint(folder).weight_bytes();
  Index last = 0;
  load(folder, {.progress = [&](Index done, Index total) {
         CHECK((done > last && total == size));
         last = done;
       }});
  CHECK(last == size);
  CHECK_ERROR(load(folder, {.progress = [](Index, Index) { fail("cancelled"); }}), "cancelled");
}

}  // namespace gyre::test
