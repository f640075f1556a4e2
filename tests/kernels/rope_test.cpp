#include "gyre/kernels/rope.hpp"

#include <limits>
#include <vector>

#include "support/fixtures.hpp"
#include "support/real_time.hpp"

namespace gyre::test {
namespace {

TEMPLATE_TEST_CASE("rope gives what PyTorch gives", "", float, double) {
  for (const auto& golden : fixture("kernels/rope")) {
    const auto x = matrix_from<TestType>(golden.at("x"));
    const Index head_dim = golden.at("head_dim");
    const Index first = golden.at("first_position");
    const RopeConfig config{
        .base = golden.at("base"),
        .pairs = golden.at("pairs") == "halves" ? RopePairs::halves : RopePairs::neighbours};
    const auto expected = matrix_from<double>(golden.at("output"));
    // An angle is rounded to the scalar, as it is in training, and it grows with the position.
    const double tolerance =
        kTolerance<TestType> + static_cast<double>(first) * std::numeric_limits<TestType>::epsilon();
    CAPTURE(head_dim, first);
    CHECK(distance(reference::rope(x, head_dim, first, config), expected) < tolerance);
    on_each_instruction_set([&] { CHECK(distance(rope(x, head_dim, first, config), expected) < tolerance); });
  }
}

TEST_CASE("Scaled frequencies are those of transformers") {
  for (const auto& golden : fixture("kernels/rope_scaling")) {
    const std::string type = golden.at("rope_type");
    const double factor = golden.at("factor");
    RopeConfig config{.base = golden.at("rope_theta"), .scaling = LinearScaling{factor}};
    if (type == "llama3") {
      config.scaling = Llama3Scaling{factor, golden.at("low_freq_factor"), golden.at("high_freq_factor"),
                                     golden.at("original_max_position_embeddings")};
    } else if (type == "yarn") {
      config.scaling = YarnScaling{.factor = factor,
                                   .original_positions = golden.at("original_max_position_embeddings"),
                                   .truncate = golden.at("truncate")};
    }
    const std::vector<double> expected = golden.at("frequencies");
    for (Index pair = 0; pair < std::ssize(expected); ++pair) {
      CAPTURE(type, pair);
      CHECK(std::abs(rope_frequency(config, 2 * std::ssize(expected), pair) / expected[to_size(pair)] - 1) <
            1e-6);
    }
  }
}

TEMPLATE_TEST_CASE("rope equals plain Eigen on odd sizes and far positions", "", float, double) {
  const RopePairs pairs = GENERATE(RopePairs::neighbours, RopePairs::halves);
  const Index head_dim = GENERATE(2, 18, 70);
  const Index first = head_dim == 18 ? 60000 : 0;
  CAPTURE(pairs, head_dim);
  const RopeConfig config{.pairs = pairs, .scaling = YarnScaling{.factor = 2, .magnitude = 1.25}};
  const auto x = Random(1).matrix<TestType>(head_dim == 18 ? 61 : 4, 3 * head_dim);
  const Rope<TestType> turn(head_dim, config);
  check_real_time_form(
      x, reference::rope(x, head_dim, first, config),
      [&](const auto& in, auto& out, Workspace& workspace) { turn.apply(in, first, out, workspace); });
}

TEST_CASE("Each row may have a position of its own") {
  const Matrix<float> x = Random(1).matrix<float>(3, 12);
  const std::vector<Index> positions{9, 0, 300};
  Matrix<float> out(3, 12);
  Workspace workspace;
  Rope<float>(6).apply(x, positions, out, workspace);
  for (Index row = 0; row < 3; ++row) {
    CHECK(same_bits(out.row(row), rope(Matrix<float>(x.row(row)), 6, positions[to_size(row)])));
  }
  CHECK_ERROR(Rope<float>(6).apply(x, std::vector<Index>{1, 2}, out, workspace), "2 positions for 3 rows");
  CHECK_ERROR(Rope<float>(6).apply(x, std::vector<Index>{1, -2, 3}, out, workspace), "a position is -2");
}

TEST_CASE("rope refuses bad arguments by value") {
  const Matrix<float> x = Matrix<float>::Ones(2, 12);
  CHECK_ERROR(rope(x, 3), "even head width, not 3");
  CHECK_ERROR(rope(x, 0), "even head width, not 0");
  CHECK_ERROR(rope(x, 8), "12 columns, not whole heads of 8");
  CHECK_ERROR(rope(x, 4, -1), "position is -1");
  CHECK_ERROR(rope(x, 4, 0, {.base = 0}), "base must be positive and finite, not 0");
  CHECK_ERROR(rope(x, 4, 0, {.scaling = LinearScaling{-2}}), "not -2");
}

TEST_CASE("RoPE on many rows of halves is RoPE on their floats, rounded") {
  Random random(9);
  const Matrix<Eigen::half> x = random.matrix<float>(700, 100).cast<Eigen::half>();
  const Matrix<Eigen::half> expected = rope(Matrix<float>(x.cast<float>()), 10, 3).cast<Eigen::half>();
  CHECK((rope(x, 10, 3).array() == expected.array()).all());
}

}  // namespace
}  // namespace gyre::test
