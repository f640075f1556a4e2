#include "gyre/text/embed.hpp"

#include <array>
#include <ranges>
#include <sstream>

#include "io/checkpoints.hpp"

namespace gyre::test {
namespace {

const Path kTextEncoders = GYRE_FIXTURES "/encoders";

/// A fixture's folder, with some files replaced, or removed by a null.
struct EditedFolder : ModelFolder {
  EditedFolder(const std::string& name, const nlohmann::json& files) {
    std::filesystem::copy(kTextEncoders / name, path(), std::filesystem::copy_options::recursive);
    for (const auto& [file, keys] : files.items()) {
      std::filesystem::remove(path() / file);
      if (!keys.is_null()) write(file, keys.dump());
    }
  }
};

std::vector<std::string> golden_texts() { return fixture("encoders/texts")["texts"]; }

TEST_CASE("an Embedder gives what sentence-transformers gives") {
  const nlohmann::json cases = fixture("encoders/texts")["sentences"];
  for (const nlohmann::json& golden : cases) {
    INFO(golden["folder"] << ": " << golden["name"]);
    const EditedFolder folder(golden["folder"], golden["files"]);
    EmbedOptions options{.prompt_name = golden.value("prompt_name", "")};
    if (golden.contains("prompt")) options.prompt = golden["prompt"];
    const auto [vectors, truncated] = Embedder(folder.path()).embed(golden_texts(), options);
    CHECK(distance(vectors, matrix_from<float>(golden["vectors"])) < kLogitTolerance);
    CHECK(std::ranges::contains(truncated, 3));
    CHECK(!std::ranges::contains(truncated, 4));
  }
}

TEST_CASE("a stream of texts is read as it goes, and each text's bits are its own") {
  const Embedder embedder(kTextEncoders / GENERATE("sentences", "decoder"));
  const std::vector<std::string> texts = golden_texts();
  Index read = 0;
  const auto repeated = std::views::iota(0, 1000) | std::views::transform([&](int /*number*/) {
                          return texts[to_size(read++) % texts.size()];
                        });
  std::vector<Matrix<float>> alone;
  for (const std::string& text : texts) alone.push_back(embedder.embed({text}).vectors);

  ThreadPool pool(2);
  Index received = 0;
  Index different = 0;
  std::vector<Index> truncated;
  const auto receive = [&](const Embeddings& some) {
    CHECK(some.vectors.rows() < 1000);
    for (const auto row : some.vectors.rowwise())
      different += same_bits(row, alone[to_size(received++ % 5)]) ? 0 : 1;
    CHECK(received == read);
    truncated.append_range(some.truncated);
  };
  embedder.stream(repeated, receive, {.pool = &pool});
  CHECK((received == 1000 && different == 0));
  CHECK((truncated.size() == 200 && truncated.back() == 998));
}

TEST_CASE("an Embedder keeps texts as text, and names what it refuses") {
  const Embedder embedder(kTextEncoders / "sentences");
  CHECK(!same_bits(embedder.embed({"a [SEP]"}).vectors,
                   embedder.embed({"a [SEP]"}, {.special_tokens = true}).vectors));
  CHECK(embedder.embed(std::vector<std::string>()).vectors.cols() == 5);
  CHECK(embedder.embed({"a", "a b c"}, {.max_tokens = 4}).truncated == std::vector<Index>{1});
  CHECK_ERROR(embedder.embed({"a", "\xFF"}), "text 1: ");
  CHECK_ERROR(embedder.embed({"a"}, {.prompt_name = "title"}), R"(no prompt named "title")");
  CHECK_ERROR(embedder.embed({"a"}, {.max_tokens = 41}), "max_tokens is 41");

  const auto stage = [](const char* path, const char* type) {
    return nlohmann::json{{"path", path}, {"type", type}};
  };
  const nlohmann::json model = stage("", "sentence_transformers.models.Transformer");
  const nlohmann::json pooling = stage("1_Pooling", "sentence_transformers.models.Pooling");
  for (const auto& [file, keys, message] : std::vector<std::tuple<std::string, nlohmann::json, std::string>>{
           {"modules.json",
            {model, pooling, stage("", "sentence_transformers.models.LSTM")},
            R"(stage 2 is "LSTM")"},
           {"modules.json", {model, stage("", "custom_st.Pooling")}, R"(no stage "custom_st.Pooling")"},
           {"modules.json",
            {model, stage("../x", "sentence_transformers.models.Pooling")},
            "a folder in the model's own"},
           {"1_Pooling/config.json", nullptr, "there is no such file"},
           {"1_Pooling/config.json", {{"pooling_mode", "median"}}, R"(pooling_mode is "median")"},
           {"1_Pooling/config.json", {{"pooling_mode", {"cls", "max"}}}, "the stage before it gives 16"},
           {"2_Dense/config.json", {{"use_residual", true}}, "use_residual is true"},
           {"sentence_bert_config.json", {{"query_length", 8}}, "query_length is 8"}}) {
    const EditedFolder folder("sentences", nlohmann::json::object({{file, keys}}));
    check_message(error_of([&] { return Embedder(folder.path()); }), message, __FILE__, __LINE__);
  }
}

TEST_CASE("a Classifier gives the scores of transformers' pipeline, and a cross-encoder's logits") {
  const std::string name = GENERATE("classifier", "reranker");
  const nlohmann::json golden = fixture("encoders/texts")[name];
  const Classifier classifier(kTextEncoders / name);
  const std::vector<std::string> texts = golden_texts();
  const std::vector<Prediction> singles = classifier.classify(texts);
  const std::vector<Prediction> pairs =
      classifier.classify_pairs(std::views::zip(std::views::repeat(texts[0]), texts));
  for (std::size_t text = 0; text < texts.size(); ++text) {
    const std::map<std::string, float> scores = golden["scores"][text];
    const nlohmann::json logits = golden["pair_logits"][text];
    for (std::size_t label = 0; label < scores.size(); ++label) {
      CHECK(std::abs(singles[text].scores[label] - scores.at(classifier.labels()[label])) < kLogitTolerance);
      CHECK(std::abs(pairs[text].logits[label] - (logits.is_array() ? logits[label] : logits).get<float>()) <
            kLogitTolerance);
    }
    CHECK(std::abs(singles[text].score - scores.at(singles[text].label)) < kLogitTolerance);
    CHECK(singles[text].score == (std::ranges::max)(singles[text].scores));
    CHECK(singles[text].truncated == (text == 3));
  }

  if (name == "classifier") {
    CHECK_ERROR(classifier.rerank("a", texts), "this one has 3");
    CHECK_ERROR(Classifier(kTextEncoders / "sentences"), "the model has no labels");
    return;
  }
  const std::vector<Ranked> ranking = classifier.rerank(texts[0], texts);
  CHECK((ranking.size() == texts.size() && std::ranges::is_sorted(ranking, std::greater(), &Ranked::score)));
  for (const Ranked& each : ranking) CHECK(each.score == pairs[to_size(each.index)].logits[0]);
  CHECK(classifier.classify_pairs({{texts[0], texts[2]}})[0].logits == pairs[2].logits);
}

TEST_CASE("an Embedder refuses an encoder that passes for a decoder") {
  const EditedFolder folder("decoder", {{"1_Pooling/config.json", {{"pooling_mode", "cls"}}}});
  CHECK_ERROR(Embedder(folder.path()), "the pooling is cls");
  CHECK_ERROR(
      Embedder(kTextEncoders / "decoder", {.config_json = R"({"auto_map": {"AutoModel": "own.Model"}})"}),
      "auto_map");
}

TEST_CASE("a Classifier follows the files that are saved with it") {
  const nlohmann::json golden = fixture("encoders/texts")["edited_reranker"];
  const EditedFolder folder("reranker", golden["files"]);
  const std::vector<std::string> texts = golden_texts();
  for (const Ranked& each : Classifier(folder.path()).rerank(texts[0], texts))
    CHECK(std::abs(each.score - golden["pair_logits"][to_size(each.index)].get<float>()) < kLogitTolerance);
  folder.write("config_sentence_transformers.json", R"({"prompts": {"a": "b"}, "default_prompt_name": "a"})");
  CHECK_ERROR(Classifier(folder.path()), "default_prompt_name");
}

TEST_CASE("NpyWriter writes a header that counts its rows, and then their numbers") {
  std::ostringstream file;
  NpyWriter writer(file, 2);
  const Matrix<float> rows{{1, 2, 9}, {3, 4, 9}};
  writer.append(rows.leftCols(2));
  writer.append(rows.topLeftCorner(1, 2));
  writer.finish();
  CHECK(file.str().contains("{'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), } "));
  CHECK(file.str().substr(127) == '\n' + raw_numbers(std::vector<float>{1, 2, 3, 4, 1, 2}));
}

}  // namespace
}  // namespace gyre::test
