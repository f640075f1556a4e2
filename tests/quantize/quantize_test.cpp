#include "gyre/quantize.hpp"

#include <sstream>

#include "gyre/analysis/score.hpp"
#include "io/checkpoints.hpp"
#include "support/models.hpp"

namespace gyre::test {
namespace {

std::vector<Token> random_text(Index count, Index vocab_size, unsigned seed = 1) {
  Random random(seed);
  std::vector<Token> text(to_size(count));
  std::ranges::generate(text, [&] { return static_cast<Token>(random.below(vocab_size)); });
  return text;
}

double divergence_from(const Transformer<float>& exact, const Transformer<float>& model) {
  const std::vector<Token> text = random_text(200, exact.config().vocab_size, /*seed=*/7);
  return score(model, text, {.window = 16}, &exact).divergence.value_or(Divergence{1}).kl;
}

std::string file_of(const QuantizedModel& model) {
  std::ostringstream file;
  model.write(file);
  return file.str();
}

std::string file_of(const Config& config, const NamedMatrices<float>& matrices) {
  SafetensorsWriter writer;
  for (const Parameter& parameter : parameters(config))
    writer.add(parameter.name, parameter.shape,
               std::span(matrices.at(parameter.name).data(), to_size(parameter.size())));
  std::ostringstream file;
  writer.write(file);
  return file.str();
}

TEST_CASE("each decoder family is quantized, and its folder gives the same bits") {
  for (const auto& entry : std::filesystem::directory_iterator(kFamilyFolders)) {
    if (!entry.is_directory()) continue;
    INFO(entry.path().filename());
    const Transformer<float> exact = load(entry.path());
    const QuantizedModel quantized = quantize(entry.path(), {.tokens = 64});
    const ModelFolder folder;
    quantized.save(folder.path());
    const Transformer<float> saved = load(folder.path());
    CHECK(saved.config() == exact.config());
    CHECK(load_bytes(file_of(quantized), {}).config() == exact.config());
    CHECK(saved.weight_bytes() == quantized.transformer().weight_bytes());
    CHECK(have_same_logits(saved, quantized.transformer()));
    CHECK(quantized.report().result.kl <= quantized.report().plain.kl);
    // On other text, with room for the luck of a model this small.
    CHECK(divergence_from(exact, saved) < 1.5 * divergence_from(exact, load(entry.path(), {Weights::q4})));
  }
}

TEST_CASE("in each family, calibration beats plain rounding on text that it held out") {
  std::vector<Path> paths{GYRE_FIXTURES "/encoders/mpnet", GYRE_FIXTURES "/encoders/modernbert"};
  for (const auto& entry : std::filesystem::directory_iterator(kFamilyFolders)) {
    if (entry.is_directory()) paths.push_back(entry.path());
  }
  for (const Path& path : paths) {
    INFO(path.filename());
    const Checkpoint checkpoint(path);
    QuantizeOptions options{.weights = Weights::q6, .tokens = 256};
    for (unsigned seed = 0; checkpoint.config().encoder && seed < 27; ++seed)
      options.texts.push_back(random_text(12, checkpoint.config().vocab_size, seed));
    CHECK(quantize(checkpoint, options).report().calibrated);
  }
}

TEST_CASE("plain rounding is kept if it does better") {
  const Checkpoint checkpoint(kFamilyFolders / "llama");
  const Config& config = checkpoint.config();
  const TensorSource source = checkpoint.source();
  const detail::Sequences texts{random_text(12, config.vocab_size)};
  auto matrices = detail::round_plainly(source, detail::plain_plan(config, source, Weights::q4), nullptr);
  const detail::RoundingPlan finer = detail::plain_plan(config, source, Weights::q8);
  CHECK_FALSE(detail::choose_rounding(config, source, finer, {texts, texts}, {}, matrices).calibrated);
  for (const auto& [name, packed] : matrices) CHECK(packed.view().format == Format::q8);
}

TEST_CASE("the report is what scoring the held-out text gives") {
  const Path path = kFamilyFolders / GENERATE("gemma4_text", "gpt2", "qwen3_5_text");
  const Transformer<float> exact = load(path);
  std::vector<Token> text = random_text(16, exact.config().vocab_size);
  const QuantizedModel quantized = quantize(path, {.texts = {text, text, text}, .tokens = 32});
  text.push_back(0);  // for the last position to predict
  const auto scored = score(quantized.transformer(), text, {}, &exact).divergence.value_or(Divergence());
  CHECK(quantized.report().calibration_tokens == 32);
  CHECK(quantized.report().held_out_tokens == 16);
  CHECK(std::abs(quantized.report().result.kl - scored.kl) < 1e-6 * scored.kl);
  CHECK(quantized.report().result.agreement == scored.agreement);
}

TEST_CASE("an adapter is merged in first") {
  const LoadOptions adapted{.adapter = GYRE_FIXTURES "/gradients/llama_adapter"};
  const Checkpoint checkpoint(kFamilyFolders / "llama", adapted);
  const Transformer<float> model = quantize(checkpoint, {.weights = Weights::q8, .tokens = 64}).transformer();
  CHECK(10 * divergence_from(load(checkpoint), model) <
        divergence_from(load(kFamilyFolders / "llama"), model));
}

TEST_CASE("encoders need a text, and keep their sentence files") {
  const Path path =
      Path(GYRE_FIXTURES "/encoders") / GENERATE("sentences", "mpnet", "modernbert", "reranker");
  CHECK_ERROR(quantize(path), "needs one to calibrate on");
  const Encoder<float> exact = load_encoder(path);
  QuantizeOptions options{.weights = Weights::q6};
  for (unsigned seed = 0; seed < 12; ++seed)
    options.texts.push_back(random_text(3 + seed, exact.config().vocab_size, seed));
  const QuantizedModel quantized = quantize(path, options);
  const ModelFolder folder;
  quantized.save(folder.path());
  CHECK(detail::sentence_files_in(folder.path()) == detail::sentence_files_in(path));
  const TokenMatrix ids = TokenMatrix::Constant(1, 5, 7);
  const Matrix<float> hidden = load_encoder(folder.path()).forward(ids).hidden;
  CHECK(same_bits(hidden, quantized.encoder().forward(ids).hidden));
  CHECK(distance(hidden, exact.forward(ids).hidden) < 0.05);
  CHECK(quantized.report().result.cosine > 0.999);
}

/// Its inputs span a few directions, so feedback has much to gain. Its widths are ragged and pass a group.
struct CorrelatedModel {
  Config config = make_config(
      {.vocab_size = 6, .d_model = 70, .layers = 1, .heads = 1, .hidden = 400, .ffn = FfnKind::swiglu});
  std::string file = file_of(config, random_parameters<float>(config));
  Checkpoint checkpoint{bytes_of(file), {.config = config}};
  QuantizeOptions options{.texts = {random_text(900, 6)}};
};

TEST_CASE("calibration beats plain rounding, and gives the same file on any threads") {
  CorrelatedModel model;
  model.options.weights = GENERATE(Weights::q6, Weights::q4);
  const QuantizedModel quantized = quantize(model.checkpoint, model.options);
  CHECK(quantized.report().calibrated);
  CHECK(quantized.report().result.kl < quantized.report().plain.kl / 2);
  ThreadPool pool(3);
  model.options.pool = &pool;
  CHECK((file_of(quantize(model.checkpoint, model.options)) == file_of(quantized)));
}

TEST_CASE("a size is kept to, and more bytes buy accuracy") {
  CorrelatedModel model;
  const QuantizedModel coarse = quantize(model.checkpoint, model.options);
  model.options.bytes = std::ssize(file_of(coarse)) * 3 / 2;
  const QuantizedModel finer = quantize(model.checkpoint, model.options);
  CHECK(std::ssize(file_of(finer)) <= model.options.bytes);
  CHECK(finer.report().result.kl < coarse.report().result.kl / 2);
  model.options.bytes = 1000;
  CHECK_ERROR(quantize(model.checkpoint, model.options), "a budget of at least");
}

TEST_CASE("an expert that no token reached is rounded as loading rounds it") {
  const Config config = odd_config(FfnKind::top1);
  const std::string file = file_of(config, random_parameters<float>(config));
  const Checkpoint checkpoint(bytes_of(file), {.config = config});
  const TensorSource source = checkpoint.source();
  const detail::RoundingPlan plan = detail::plain_plan(config, source, Weights::q4);
  const auto plain = detail::round_plainly(source, plan, nullptr);
  const auto calibrated = detail::Calibrator(config, source, plan, {}).run({std::vector<Token>(40, 5)}, "");
  Index as_plain = 0;
  for (Index expert = 0; expert < config.blocks.front().ffn().experts(); ++expert) {
    const std::string name = std::format("blocks.0.ffn.experts.{}.down.weight", expert);
    as_plain += calibrated.at(name).view().conditioning == nullptr ? 1 : 0;
  }
  CHECK(as_plain == config.blocks.front().ffn().experts() - 1);  // one token, again and again, reaches one
  CHECK(calibrated.size() == plain.size());

  // Other text reaches them all.
  const Transformer<float> exact = load(checkpoint);
  const auto divergence_of = [&](const detail::PackedMatrices& matrices) {
    return divergence_from(exact, {config, detail::with_matrices(source, matrices)});
  };
  CHECK(divergence_of(calibrated) < 2 * divergence_of(plain));
}

TEST_CASE("quantize refuses what it cannot do, and saving replaces no one's work") {
  CHECK_ERROR(quantize(kNative, {.weights = Weights::stored}), "q8, q6 or q4");
  CHECK_ERROR(quantize(kNative, {.texts = {{1, 2, 3}}}), "too few");
  CHECK_ERROR(quantize(kNative, {.texts = {{1, 1 << 20}}}), "a token id");
  CHECK_ERROR(quantize(GYRE_FIXTURES "/quantized/version-1"), "quantized again");
  const auto cancel = [](std::string_view /*stage*/, Index /*done*/, Index /*total*/) { fail("enough"); };
  CHECK_ERROR(quantize(kNative, {.progress = cancel}), "enough");

  const ModelFolder source(kNative);
  const QuantizedModel quantized = quantize(source.path(), {.tokens = 32});
  CHECK_ERROR(quantized.save(source.path()), "give a new or empty folder");
  const ModelFolder folder;
  quantized.save(folder.path());
  quantized.save(folder.path());
  folder.write("chat_template.jinja", "another model's");
  CHECK_ERROR(quantized.save(folder.path()), "chat_template.jinja");
  folder.write("config.json", "{}");
  CHECK_ERROR(quantized.save(folder.path()), "config.json");
  CHECK_ERROR(quantized.save(folder.path() / "config.json" / "inside"), "is not a folder");
}

}  // namespace
}  // namespace gyre::test
