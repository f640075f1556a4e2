#include "support/instruction_sets.hpp"
#include "train/training.hpp"

namespace gyre::test {
namespace {

TEMPLATE_TEST_CASE("Each FFN kind has autograd's gradients, and follows PyTorch's AdamW", "", float, double) {
  const std::string kind = GENERATE("dense", "swiglu", "top1", "top2", "shared", "top2_active", "custom");
  CAPTURE(kind);
  static const nlohmann::json all = fixture("gradients/native");
  const nlohmann::json golden = fixture("models/" + kind);
  const auto matrices = golden_matrices<TestType>(golden);
  Trainable<TestType> model(golden_config(golden), named_weights(matrices));
  const auto batch = examples_of(matrix_from<Token>(golden.at("input_ids")),
                                 matrix_from<Token>(golden.at("attention_mask")));

  REQUIRE(model.tensors().size() == all[kind]["gradients"].size());
  on_each_instruction_set([&] {
    model.compute_gradients(batch);
    for (const auto& [name, values] : all[kind]["gradients"].items()) {
      CAPTURE(name);
      const Matrix<double> expected = matrix_from<double>(values);
      const TestType* got = model.gradient(name).data();
      CHECK(distance(view_of(got, expected.rows(), expected.cols()), expected) < 10 * kTolerance<TestType>);
    }
  });

  AdamW optimizer(model, 5, {.learning_rate = 0.02, .warmup = 2});
  const std::vector<Token>& row = batch[0].tokens;
  const std::vector<Example> two_tokens{{{row[0], row[1]}, {row[1], row[2]}}};  // leave some experts idle
  for (const double loss : all[kind]["losses"]) {
    const Loss own = model.compute_gradients(optimizer.steps_taken() == 1 ? two_tokens : batch);
    CHECK(std::abs(own.total() / loss - 1) < 100 * kTolerance<TestType>);
    optimizer.step();
  }
}

/// Holds a model to the loss, the gradients' norm, and the loss after a step down them.
void check_descent(Trainable<float>& model, const nlohmann::json& golden) {
  const auto batch = examples_of(matrix_from<Token>(golden["ids"]));
  CHECK(std::abs(model.compute_gradients(batch).total() - golden["loss"].get<double>()) < 1e-5);
  const float norm = model.gradients().norm();
  CHECK(std::abs(norm / golden["norm"].get<double>() - 1) < 1e-4);
  model.weights() -= model.gradients() * (0.05F / norm);
  CHECK(std::abs(model.evaluate(batch).total() - golden["loss_after"].get<double>()) < 1e-4);
}

TEST_CASE("Each family has transformers' gradients, and is saved as it came") {
  const nlohmann::json cases = fixture("gradients/families");
  REQUIRE(cases.size() + fixture("encoders/defaults").size() == detail::kFamilies.size());
  for (const nlohmann::json& golden : cases) {
    const std::string family = golden["family"];
    CAPTURE(family);
    if (!golden.contains("loss")) {
      CHECK_ERROR(Trainable(kFamilyFolders / family), "no kernel with a backward pass takes it");
      Trainable adapted(kFamilyFolders / family, {.lora = LoraOptions{}});
      CHECK_ERROR(adapted.compute_gradients(std::array{Example{{1, 2}, {2, 3}}}), "has no backward pass");
      continue;
    }
    Trainable model(kFamilyFolders / family);
    check_descent(model, golden);

    const ModelFolder saved;
    save(model, saved.path());
    const auto shapes_in = [](const Path& folder) {
      std::map<std::string, std::vector<Index>> shapes;
      for (const auto& [name, tensor] : tensors_in(folder)) shapes[name] = tensor.shape;
      return shapes;
    };
    CHECK(shapes_in(saved.path()) == shapes_in(kFamilyFolders / family));
    CHECK(same_numbers(Trainable(saved.path()).weights(), model.weights()));
    CHECK(nlohmann::json::parse(read_file(saved.path() / "config.json"))["dtype"] == "float32");

    save(Trainable(kFamilyFolders / family / "config.json"), saved.path());
    CHECK(shapes_in(saved.path()) == shapes_in(kFamilyFolders / family));
  }
}

TEST_CASE("Training refuses an encoder, and a multimodal model but for an adapter") {
  CHECK_ERROR(Trainable(Path(GYRE_FIXTURES "/encoders/bert")), "does not train encoders");
  CHECK_ERROR(Trainable(kFamilyFolders / "gemma3"), "is not trained whole");
  const Trainable adapted(kFamilyFolders / "gemma3", {.lora = LoraOptions{}});
  CHECK(adapted.tensors().front().name.contains("model.language_model.layers.0."));
}

TEST_CASE("Fused experts are saved fused") {
  Trainable model(kFamilyFolders / "mixtral_fused");
  const ModelFolder saved;
  save(model, saved.path());
  CHECK(tensors_in(saved.path()).contains("model.layers.1.mlp.experts.gate_up_proj"));
  CHECK(same_numbers(Trainable(saved.path()).weights(), model.weights()));
}

TEST_CASE("An adapter has PEFT's gradients, and is saved as it is then") {
  for (const nlohmann::json& golden : fixture("gradients/adapters")) {
    const std::string family = golden["family"];
    CAPTURE(family);
    Trainable model(kFamilyFolders / family, {.adapter = GYRE_FIXTURES "/gradients/" + family + "_adapter"});
    check_descent(model, golden);
    const ModelFolder saved;
    save(model, saved.path());
    CHECK(have_same_logits(load(kFamilyFolders / family, {.adapter = saved.path()}), model.transformer()));
  }
}

TEST_CASE("A new adapter starts as its base, on the modules asked for") {
  const Path base = kFamilyFolders / "qwen2_moe";
  const auto batch = examples_of(matrix_from<Token>(fixture("gradients/families")[0]["ids"]));
  Trainable all(base, {.lora = LoraOptions{.rank = 2}});
  CHECK(all.evaluate(batch).total() == Trainable(base).evaluate(batch).total());
  CHECK(all.tensors().size() == 2 * (3 * 4 + 3));  // attention in three layers, and the one dense MLP

  const Trainable some(base, {.lora = LoraOptions{.targets = {"q_proj"}}});
  CHECK(some.tensors().back().name == "base_model.model.model.layers.2.self_attn.q_proj.lora_B.weight");
  CHECK(some.tensors().size() == 6);
  CHECK_ERROR(Trainable(base, {.lora = LoraOptions{.targets = {"proj"}}}),
              "the target \"proj\" names no module");
  CHECK_ERROR(Trainable(base / "config.json", {.lora = LoraOptions{}}), "no weights");
}

TEST_CASE("Finite differences hold every setting of a block") {
  Config config = varied_config();
  config.aux_loss = GENERATE(AuxLoss::mean_of_layers, AuxLoss::pooled);
  config.norm = config.aux_loss == AuxLoss::pooled ? NormKind::layer : NormKind::rms_offset;
  config.learned_positions = 30;
  config.blocks[0].parallel = true;
  config.blocks[0].branches[1].norm = false;
  config.blocks[1].branches[0].output_norm = true;
  config.blocks[1].branches[1].sum_norm = true;
  config.blocks.push_back(
      pre_norm_block({.heads = 1, .kv_heads = 1, .head_dim = 2}, ffn_preset(FfnKind::top2, 14)));
  auto model = random_trainable<double>(config);
  check_by_finite_differences(model, random_examples({25, 3}));
}

TEST_CASE("Gradients and steps keep their bits on any number of threads") {
  const Arithmetic arithmetic = GENERATE(Arithmetic::exact, Arithmetic::bf16);
  Config config = varied_config();
  config.d_model = 70;
  const auto batch = random_examples({130, 61, 2});
  const auto trained_on = [&](int threads) {
    ThreadPool pool(threads);
    auto model = random_trainable<float>(config, {.pool = &pool, .arithmetic = arithmetic});
    AdamW optimizer(model, 2);
    model.compute_gradients(batch);
    optimizer.step();
    model.compute_gradients(batch);
    return Eigen::VectorXf(model.gradients());
  };
  const Eigen::VectorXf alone = trained_on(1);
  CHECK(same_numbers(trained_on(2), alone));
  CHECK(same_numbers(trained_on(5), alone));
}

TEST_CASE("bf16 arithmetic gives nearly the exact gradients, and not quite") {
  const Config config = odd_config(FfnKind::swiglu);
  const auto batch = random_examples({40, 9});
  auto exact = random_trainable<float>(config);
  exact.compute_gradients(batch);
  on_each_instruction_set([&] {
    auto rounded = random_trainable<float>(config, {.arithmetic = Arithmetic::bf16});
    rounded.compute_gradients(batch);
    const float error = (rounded.gradients() - exact.gradients()).norm() / exact.gradients().norm();
    CHECK((error > 1e-4 && error < 0.02));
  });
  CHECK_ERROR(Trainable<double>(config, {.arithmetic = Arithmetic::bf16}), "bf16 arithmetic runs in float");
}

TEST_CASE("Micro-batches count by their targets") {
  const Config config = odd_config(FfnKind::dense);
  auto batch = random_examples({300, 2, 1, 9});
  std::ranges::fill(batch[3].targets | std::views::take(5), kNoTarget);
  auto whole = random_trainable<double>(config);
  auto apart = random_trainable<double>(config, {.micro_batch = 1});
  const Loss loss = whole.compute_gradients(batch);
  CHECK(loss.targets == 299 + 1 + 3);
  CHECK(std::abs(apart.compute_gradients(batch).total() - loss.total()) < kTolerance<double>);
  CHECK(distance(apart.gradients(), whole.gradients()) < kTolerance<double>);
}

TEST_CASE("Shards keep their bits on any number of threads, and share the routers' loss") {
  const Config config = odd_config(FfnKind::top2);
  std::vector<Example> batch;
  for (unsigned seed = 0; seed < 70; ++seed) batch.append_range(examples_of(random_ids(1, 30, seed)));
  for (Example& example : batch | std::views::take(17))
    std::ranges::fill(example.targets, kNoTarget);  // a whole shard
  ThreadPool pool(3);
  auto alone = random_trainable<double>(config, {.micro_batch = 9999});
  auto shared = random_trainable<double>(config, {.pool = &pool, .micro_batch = 9999});
  const Loss loss = alone.compute_gradients(batch);
  shared.compute_gradients(batch);
  CHECK(shared.compute_gradients(batch).total() == loss.total());
  CHECK(same_numbers(shared.gradients(), alone.gradients()));

  TokenMatrix ids(70, 30);
  for (Index row = 0; row < ids.rows(); ++row)
    ids.row(row) = view_of(batch[to_size(row)].tokens.data(), 1, 30);
  CHECK(std::abs(alone.transformer().forward(ids).aux_loss - loss.aux) < kTolerance<double>);
  constexpr double kStep = 1e-9;  // so short that no token changes its experts
  const auto loss_at = [&](double distance) {
    shared.weights() = alone.weights() + distance * alone.gradients();
    return shared.evaluate(batch).total();
  };
  CHECK(std::abs((loss_at(kStep) - loss_at(-kStep)) / (2 * kStep) / alone.gradients().squaredNorm() - 1) <
        1e-4);
}

TEST_CASE("Bad batches are refused, and the next good one is unharmed") {
  auto model = random_trainable<float>(odd_config(FfnKind::top1));
  const auto batch = random_examples({6});
  model.compute_gradients(batch);
  const Eigen::VectorXf before = model.gradients();
  CHECK_ERROR(model.compute_gradients({}), "no token to predict");
  CHECK_ERROR(model.compute_gradients(random_examples({1})), "no token to predict");
  CHECK_ERROR(model.compute_gradients(std::vector<Example>{{{1, 2}, {2}}}), "1 targets for 2 tokens");
  CHECK_ERROR(model.compute_gradients(std::vector<Example>{{{1}, {99}}}), "a token id is 99");
  CHECK_ERROR(model.gradient("head"), "has the name \"head\"");
  model.compute_gradients(batch);
  CHECK(same_numbers(model.gradients(), before));

  AdamW optimizer(model, 1);
  const Eigen::VectorXf weights = model.weights();
  model.gradients()[3] = std::numeric_limits<float>::infinity();
  CHECK_ERROR(optimizer.step(), "the gradients are not finite");
  CHECK((same_numbers(model.weights(), weights) && optimizer.steps_taken() == 0));
}

TEST_CASE("A model from make_config is saved with a config that gives it back") {
  const ModelFolder folder;
  for (const FfnKind kind : kFfnKinds) {
    save(Trainable(odd_config(kind)), folder.path());
    CHECK(read_config(folder.path()) == odd_config(kind));
  }
  CHECK_ERROR(save(Trainable(varied_config()), folder.path()), "would not describe the saved model");
  const Trainable varied(varied_config());
  save(varied, folder.path() / "varied");
  CHECK(have_same_logits(load(folder.path() / "varied", {.config = varied_config()}), varied.transformer()));
}

}  // namespace
}  // namespace gyre::test
