#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/instruction_sets.hpp"
#include "support/models.hpp"

namespace gyre::test {
namespace {

Matrix<float> fresh_tensor(std::uint64_t seed, const std::string& name, const std::vector<Index>& shape) {
  Matrix<float> matrix(shape.front(), shape.size() > 1 ? shape.back() : 1);
  const TensorReader reader = random_weights(seed)(name, shape);
  reader.read(0, 1, matrix.data());
  reader.read(1, matrix.rows() - 1, matrix.data() + matrix.cols());
  return matrix;
}

TEST_CASE("Fresh matrices are normal with deviation 0.02; gains are 1 and biases 0") {
  const Matrix<float> matrix = fresh_tensor(1, "embedding.weight", {200, 100});
  const Eigen::ArrayXXd standard = matrix.cast<double>() / 0.02;
  // Each bound is four standard errors of 20,000 draws.
  CHECK(std::abs(standard.mean()) < 0.03);
  CHECK(std::abs(standard.square().mean() - 1) < 0.04);
  CHECK(std::abs(standard.square().square().mean() - 3) < 0.28);
  CHECK(!same_bits(matrix, fresh_tensor(2, "embedding.weight", {200, 100})));
  CHECK(!same_bits(matrix, fresh_tensor(1, "head.weight", {200, 100})));
  CHECK(fresh_tensor(1, "norm.weight", {5}).isOnes(0));
  CHECK(fresh_tensor(1, "blocks.0.attention.q.bias", {5}).isZero(0));
}

TEST_CASE("A seed gives the same model, on any threads and in either scalar") {
  Config config = varied_config();
  config.norm_epsilon = 1e-6;  // the default depends on the scalar
  const TokenMatrix ids = random_ids(1, 8);
  NamedMatrices<float> matrices;
  for (const Parameter& each : parameters(config))
    matrices[each.name] = fresh_tensor(7, each.name, each.shape);
  const Matrix<float> expected = Transformer<float>(config, matrices).forward(ids).logits;
  ThreadPool pool(3);
  CHECK(same_bits(Transformer<float>(config, 7, {.pool = &pool}).forward(ids).logits, expected));
  CHECK(distance(Transformer<double>(config, 7).forward(ids).logits, expected) < kTolerance<float>);
  CHECK(distance(Transformer<float>(config, 8).forward(ids).logits, expected) > 0.01);
}

TEST_CASE("With no layers, a model is its norm between an embedding and a head") {
  // Large enough to be read in several chunks, with a ragged last panel.
  const Config config{.vocab_size = 4111, .d_model = 67};
  const auto matrices = random_parameters<float>(config);
  const Matrix<float>& embedding = matrices.at("embedding.weight");
  TokenMatrix ids(1, 3);
  ids << 4110, 0, 3905;
  const Matrix<float> hidden = reference::rms_norm(embedding(ids.row(0), Eigen::seqN(0, config.d_model)),
                                                   matrices.at("norm.weight").transpose());
  const Transformer<float> model(config, matrices);
  CHECK(model.weight_bytes() < 4 * model.parameter_counts().total * 101 / 100);
  Cache<float> cache = model.make_cache();
  const auto output = model.forward(ids, {.cache = &cache, .collect_routing = true});
  CHECK(distance(output.logits, reference::linear(hidden, embedding)) < kTolerance<float>);
  CHECK(distance(model.forward(ids, {.hidden_states = true}).hidden, hidden) < kTolerance<float>);
  CHECK(output.aux_loss == 0);
  CHECK(output.routing.empty());
  CHECK(cache[0].length() == 3);
}

TEST_CASE("Lossy formats stay near the exact model, and take less memory") {
  // Dense, since a router turns a small error into another choice.
  const Config config = make_config(
      {.vocab_size = 64, .d_model = 64, .layers = 1, .heads = 4, .hidden = 96, .ffn = FfnKind::swiglu});
  const TokenMatrix ids = random_ids(1, 20);
  const auto exact = random_model<float>(config);
  const auto q8 = random_model<float>(config, {.weights = Weights::q8});
  const auto q4 = random_model<float>(config, {.weights = Weights::q4});
  CHECK(3 * q8.weight_bytes() < exact.weight_bytes());
  CHECK(q4.weight_bytes() < q8.weight_bytes());
  CHECK(exact.cache_bytes_per_token(CacheFormat::f16) ==
        2 * 64 * 2 + 4 * 12);  // with three floats for each head
  CHECK(exact.cache_bytes_per_token(CacheFormat::full) == 2 * 64 * 4);
  const Matrix<float> expected = exact.forward(ids).logits;
  const auto error = [&](const Matrix<float>& logits) {
    return (logits - expected).norm() / expected.norm();
  };
  on_each_instruction_set([&] {
    Cache<float> cache = exact.make_cache(1, {.format = CacheFormat::f16});
    CHECK(error(exact.forward(ids, {.cache = &cache}).logits) < 0.002);
    CHECK(error(q8.forward(ids).logits) < 0.04);
    CHECK(error(q4.forward(ids).logits) < 0.3);
  });
}

TEST_CASE("The public layers compose into the same model") {
  const Config config = odd_config(FfnKind::shared);
  const auto matrices = random_parameters<float>(config);
  const TokenMatrix ids = random_ids(1, 7);
  Matrix<float> x = matrices.at("embedding.weight")(ids.row(0), Eigen::seqN(0, config.d_model));
  WeightReader<float> weights(named_weights(matrices));
  Workspace workspace;

  const Block<float> block(config.blocks[0], config.d_model, weights, "blocks.0.");
  BlockCache first_cache = block.make_cache();
  block.apply(x, first_cache, workspace);

  // The second block from its parts, each writing over its input.
  const Attention<float> attention(config.blocks[1].attention(), config.d_model, weights,
                                   "blocks.1.attention.");
  const FeedForward<float> ffn(config.blocks[1].ffn(), config.d_model, weights, "blocks.1.ffn.");
  KvCache<float> cache = attention.make_cache();
  Matrix<float> branch = rms_norm(x, matrices.at("blocks.1.norm1.weight"));
  attention.apply(branch, cache, branch, workspace);
  x += branch;
  branch = rms_norm(x, matrices.at("blocks.1.norm2.weight"));
  LayerRouting log;
  const auto record = [&](View<const std::int32_t> experts, View<const float> probabilities) {
    log.record(experts, probabilities);
  };
  const RoutingObserver<float> observer(record);
  ffn.apply(branch, branch, workspace, &observer);
  x += branch;

  const auto expected =
      Transformer<float>(config, matrices).forward(ids, {.collect_routing = true, .hidden_states = true});
  CHECK(distance(rms_norm(x, matrices.at("norm.weight")), expected.hidden) < kTolerance<float>);
  CHECK(same_bits(view_of(log.chosen.data(), log.tokens, 1), expected.routing[1]));
  CHECK_ERROR(ffn.apply(x.leftCols(5), branch, workspace), "x is 7 x 5, not 7 x 18");
  CHECK_ERROR(attention.apply(x, cache, branch.topRows(2), workspace), "out is 2 x 18, not 7 x 18");
  const std::vector<Run<KvCache<float>>> twice{{&cache, 3}, {&cache, 4}};
  CHECK_ERROR(attention.apply(x, twice, branch, workspace), "two runs share a cache");
}

TEST_CASE("A layer refuses a width whose size in bytes would overflow") {
  WeightReader<float> weights(random_weights(1));
  CHECK_ERROR(FeedForward<float>({.widths = {4}}, Index{1} << 58, weights),
              "dimension of 288230376151711744");
  CHECK_ERROR(Rope<float>(Index{1} << 62), "head_dim is 4611686018427387904");
}

TEST_CASE("Missing, leftover, misshapen and NaN matrices are refused by name") {
  const Config config = odd_config(FfnKind::top1);
  auto matrices = random_parameters<float>(config);
  const std::string name = "blocks.1.ffn.experts.2.up.weight";
  std::string message;
  SECTION("missing") {
    matrices.erase(name);
    message = name + " is missing";
  }
  SECTION("leftover") {
    matrices["head.weight"] = matrices.at("embedding.weight");
    message = "no parameter head.weight";
  }
  SECTION("transposed") {
    matrices.at(name) = Matrix<float>::Zero(18, 10);
    message = name + " is 18 x 10, not 10 x 18";
  }
  SECTION("NaN") {
    matrices.at(name)(9, 17) = std::numeric_limits<float>::quiet_NaN();
    message = name + " holds a NaN";
  }
  CHECK_ERROR(Transformer<float>(config, matrices), message);
}

}  // namespace
}  // namespace gyre::test
