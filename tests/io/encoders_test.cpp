#include <array>

#include "io/checkpoints.hpp"
#include "support/allocations.hpp"

namespace gyre::test {
namespace {

const Path kEncoderFolders = GYRE_FIXTURES "/encoders";

TEST_CASE("each encoder family computes what transformers does") {
  for (const nlohmann::json& golden : fixture("encoders/cases")) {
    INFO(golden["name"]);
    const Encoder<float> model = load_encoder(kEncoderFolders / golden["name"].get<std::string>());
    EncoderForwardOptions options;
    if (golden.contains("token_type_ids")) options.token_types = matrix_from<Token>(golden["token_type_ids"]);
    const auto [hidden, logits] = model.forward(matrix_from<Token>(golden["input_ids"]), options);
    const auto ends = matrix_from<float>(golden["ends"]);
    CHECK(distance(hidden.topRows(1), ends.topRows(1)) < kLogitTolerance);
    CHECK(distance(hidden.bottomRows(1), ends.bottomRows(1)) < kLogitTolerance);
    const std::optional<ClassifierConfig>& head = encoder_of(model.config()).classifier;
    REQUIRE(head.has_value() == !golden["logits"].is_null());
    if (!head) continue;
    CHECK(distance(logits, matrix_from<float>(golden["logits"])) < kLogitTolerance);
    CHECK(head->labels == golden["labels"].get<std::vector<std::string>>());
    CHECK(model.parameter_counts().total == golden["total"].get<std::int64_t>());
  }
}

TEST_CASE("an encoder family's absent sizes are transformers' defaults") {
  const ModelFolder folder;
  for (const nlohmann::json& golden : fixture("encoders/defaults")) {
    INFO(golden["keys"]);
    folder.write("config.json", golden["keys"].dump());
    const Config config = read_config(folder.path());
    CHECK(parameter_counts(config).total == golden["total"].get<std::int64_t>());
    CHECK(config.blocks.front().attention().heads == golden["heads"].get<Index>());
  }
}

TEST_CASE("an encoder's bits do not depend on padding, neighbours or threads") {
  const Weights weights = GENERATE(Weights::stored, Weights::q8);
  const Encoder<float> model =
      load_encoder(kEncoderFolders / GENERATE("mpnet", "modernbert"), {.weights = weights});
  Random random(1);
  TokenMatrix ids(150, 37);
  Mask mask(ids.rows(), ids.cols());
  for (Index i = 0; i < ids.size(); ++i) {
    ids.data()[i] = static_cast<Token>(random.below(11));
    mask.data()[i] = i % ids.cols() == 5 || random.below(ids.rows()) < i / ids.cols() ? 1 : 0;
  }
  ThreadPool pool(2);
  Workspace workspace(&pool);
  const auto [hidden, logits] = model.forward(ids, {.mask = mask, .workspace = &workspace});
  for (Index row = 0; row < ids.rows(); row += 15) {
    const auto alone = model.forward(ids.row(row), {.mask = mask.row(row)});
    CHECK(same_bits(alone.hidden, hidden.middleRows(row * ids.cols(), ids.cols())));
    CHECK(same_bits(alone.logits, logits.row(row)));
  }
  CHECK(hidden.topRows(5).isZero(0));

  const std::array inputs{EncoderInput{std::span(ids.data(), 30)}, EncoderInput{std::span(ids.data(), 3)}};
  Index rows = 0;
  const auto count = [&](Index /*input*/, View<const float> states) { rows += states.rows(); };
  model.encode(inputs, workspace, count);
  CHECK(count_allocations([&] { model.encode(inputs, workspace, count); }) == 0);
  CHECK(rows == 2 * 33);
}

TEST_CASE("the first BERTs' gamma and beta are a LayerNorm's weight and bias") {
  const Path folder = kEncoderFolders / "bert";
  RawTensors tensors;
  for (const auto& [name, tensor] : tensors_in(folder)) {
    const std::size_t at = name.find("LayerNorm.");
    tensors[at == std::string::npos ? name
                                    : name.substr(0, at + 10) + (name.ends_with("bias") ? "beta" : "gamma")] =
        tensor;
  }
  const std::string file = safetensors_of(tensors);
  const TokenMatrix ids = TokenMatrix::Ones(1, 3);
  CHECK(same_bits(
      load_encoder(Checkpoint(std::as_bytes(std::span(file)), config_of(folder))).forward(ids).logits,
      load_encoder(folder).forward(ids).logits));
}

TEST_CASE("what an encoder cannot do is refused by name") {
  const Encoder<float> roberta = load_encoder(kEncoderFolders / "roberta");
  const TokenMatrix ones = TokenMatrix::Ones(1, 38);
  CHECK_ERROR(roberta.forward(ones), "a sequence has 38 tokens, but the model has only 37 positions");
  CHECK_ERROR(roberta.forward(11 * ones.leftCols(1)), "a token id is 11");
  CHECK_ERROR(roberta.forward(ones.leftCols(1), {.token_types = 2 * ones.leftCols(1)}), "a token type is 2");
  CHECK_ERROR(roberta.forward(ones.leftCols(1), {.mask = Mask::Zero(1, 1)}), "a sequence of no tokens");
  CHECK_NOTHROW(load_encoder(kEncoderFolders / "bert", {.config_json = R"({"is_causal": false})"}));
  CHECK_ERROR(load(kEncoderFolders / "bert"), "the model is an encoder");
  CHECK_ERROR(load_encoder(kFamilyFolders / "llama"), "the model is a decoder");
  for (const auto& [family, changes, message] : std::vector<std::array<std::string, 3>>{
           {"bert", R"({"is_causal": true})", "is_causal is true"},
           {"bert", R"({"is_decoder": true})", "is_decoder is true"},
           {"bert", R"({"position_embedding_type": "relative_key"})",
            R"(position_embedding_type is "relative_key")"},
           {"bert", R"({"architectures": ["BertForTokenClassification"]})",
            R"(no place for "classifier.bias")"},
           {"bert", R"({"id2label": {"0": "a", "1": "b", "7": "c"}})", R"(one with the id "7")"},
           {"mpnet", R"({"relative_attention_num_buckets": 64})", "relative_attention_num_buckets is 64"},
           {"modernbert", R"({"classifier_pooling": "max"})", R"(classifier_pooling is "max")"}}) {
    const std::string error =
        error_of([&] { load_encoder(kEncoderFolders / family, {.config_json = changes}); });
    check_message(error, message, __FILE__, __LINE__);
  }
}

}  // namespace
}  // namespace gyre::test
