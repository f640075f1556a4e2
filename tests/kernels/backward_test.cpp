#include <array>
#include <functional>
#include <numeric>
#include <span>
#include <utility>

#include "gyre/kernels.hpp"
#include "support/fixtures.hpp"
#include "support/instruction_sets.hpp"
#include "support/matrices.hpp"

namespace gyre::test {
namespace {

/// One kernel's case in the fixture of autograd's gradients.
template <class Scalar>
struct Gradients {
  nlohmann::json golden;

  Matrix<Scalar> operator[](const char* key) const { return matrix_from<Scalar>(golden.at(key)); }

  /// Holds both the definition's result and the tuned one to that under `key`.
  void check(const char* key, const Matrix<Scalar>& defined, const Matrix<Scalar>& tuned) const {
    CAPTURE(key);
    CHECK(distance(defined, matrix_from<double>(golden.at(key))) < kTolerance<Scalar>);
    CHECK(distance(tuned, matrix_from<double>(golden.at(key))) < kTolerance<Scalar>);
  }

  /// What a backward pass that works in place makes of dy.
  [[nodiscard]] Matrix<Scalar> from_dy(const std::function<void(View<Scalar>)>& backward) const {
    Matrix<Scalar> gradient = (*this)["dy"];
    backward(gradient);
    return gradient;
  }
};

template <class Scalar>
std::span<Scalar> numbers_in(Matrix<Scalar>& matrix) {
  return {matrix.data(), to_size(matrix.size())};
}

template <class Scalar>
Matrix<Scalar> zeros_like(const Matrix<Scalar>& matrix) {
  return Matrix<Scalar>::Zero(matrix.rows(), matrix.cols());
}

TEMPLATE_TEST_CASE("The backward passes of the kernels with weights give what autograd gives", "", float,
                   double) {
  using Rows = Matrix<TestType>;
  const nlohmann::json all = fixture("gradients/kernels");
  Workspace workspace;
  on_each_instruction_set([&] {
    Gradients<TestType> of{all.at("linear")};
    Rows dx = of["x"];
    Rows dweight = zeros_like(of["weight"]);
    Linear<TestType>::from_out_in(of["weight"]).backward(of["dy"], dx, workspace);
    linear_backward_weight<TestType>(of["x"], of["dy"], dweight, workspace);
    of.check("dx", reference::linear_backward(of["dy"], of["weight"]), dx);
    of.check("dweight", reference::linear_backward_weight(of["x"], of["dy"]), dweight);

    of = {all.at("embed")};
    const std::array<Token, 3> ids{2, 0, 2};
    Rows dtable = zeros_like(of["table"]);
    embed_backward<TestType>(ids, of["dy"], dtable);
    of.check("dtable", reference::embed_backward(ids, of["dy"], dtable.rows()), dtable);

    of = {all.at("rms_norm")};
    Rows dgain = zeros_like(of["gain"]);
    dx = of["dy"];
    RmsNorm<TestType>(of["gain"], 0.25).backward(of["x"], dx, numbers_in(dgain), workspace);
    of.check("dx", reference::rms_norm_backward(of["x"], of["gain"], of["dy"], 0.25), dx);
    of.check("dgain", reference::rms_norm_backward_gain(of["x"], of["dy"], 0.25), dgain);

    of = {all.at("layer_norm")};
    Rows dbias = dgain.setZero();
    dx = of["dy"];
    LayerNorm<TestType>(of["gain"], of["bias"])
        .backward(of["x"], dx, numbers_in(dgain), numbers_in(dbias), workspace);
    of.check("dx", reference::layer_norm_backward(of["x"], of["gain"], of["dy"]), dx);
    of.check("dgain", dgain, dgain);
    of.check("dbias", dbias, dbias);
  });
}

TEMPLATE_TEST_CASE("The backward passes of the kernels without weights give what autograd gives", "", float,
                   double) {
  using Rows = Matrix<TestType>;
  const nlohmann::json all = fixture("gradients/kernels");
  Workspace workspace;
  on_each_instruction_set([&] {
    for (const auto& [name, kind] :
         {std::pair("gelu", Activation::gelu), std::pair("gelu_tanh", Activation::gelu_tanh),
          std::pair("relu", Activation::relu), std::pair("silu", Activation::silu),
          std::pair("sigmoid", Activation::sigmoid), std::pair("tanh", Activation::tanh)}) {
      CAPTURE(name);
      const Gradients<TestType> of{all.at("activate").at(name)};
      of.check("dx", reference::activate_backward(of["x"], kind, of["dy"]),
               of.from_dy([&](auto dy) { activate_backward<TestType>(of["x"], kind, dy, workspace); }));
    }
    Gradients<TestType> of{all.at("softmax")};
    of.check("dx", reference::softmax_backward(of["y"], of["dy"]),
             of.from_dy([&](auto dy) { softmax_backward<TestType>(of["y"], dy, workspace); }));

    of = {all.at("rope")};
    const std::array<Index, 3> positions{3, 4, 5};
    of.check("dx", reference::rope_backward(of["dy"], 4, 3),
             of.from_dy([&](auto dy) { Rope<TestType>(4).backward(positions, dy, workspace); }));

    of = {all.at("cross_entropy")};
    const std::array<Token, 3> targets{2, 0, 2};
    Rows logits = of["x"];
    const double loss = of.golden.at("y");
    CHECK(std::abs(cross_entropy_backward<TestType>(logits, targets, 1, workspace) / loss - 1) <
          kTolerance<TestType>);
    CHECK(std::abs(reference::cross_entropy(of["x"], targets) / loss - 1) < kTolerance<TestType>);
    of.check("dx", reference::cross_entropy_backward(of["x"], targets), logits);

    for (const nlohmann::json& golden : all.at("attention")) {
      of = {golden};
      const AttentionMask mask{{optional_from<Index>(golden.at("window"))}, golden.at("causal")};
      const auto defined = reference::attention_backward(of["q"], of["k"], of["v"], of["dy"], 3, mask);
      Qkv<Rows> tuned{zeros_like(of["q"]), zeros_like(of["k"]), zeros_like(of["v"])};
      attention_backward<TestType>({of["q"], of["k"], of["v"]}, of["dy"], std::array<Index, 1>{5}, 3, mask,
                                   {tuned.q, tuned.k, tuned.v}, workspace);
      of.check("dq", defined.q, tuned.q);
      of.check("dk", defined.k, tuned.k);
      of.check("dv", defined.v, tuned.v);
    }
  });
}

TEST_CASE("The backward passes that run as they are defined give what autograd gives") {
  const nlohmann::json all = fixture("gradients/kernels");
  Gradients<double> of{all.at("clip")};
  CHECK(distance(reference::clip_backward(of["x"], 2, of["dy"]), of["dx"]) < kTolerance<double>);
  for (const nlohmann::json& golden : all.at("route")) {
    of = {golden};
    const bool renormalize = golden.at("renormalize");
    const auto experts = reference::route(of["x"], 2, renormalize).experts;
    CHECK(distance(reference::route_backward(of["x"], experts, renormalize, of["dy"]), of["dx"]) <
          kTolerance<double>);
  }
}

TEST_CASE("Attention's backward pass equals its definition across blocks, sequences and threads") {
  const AttentionMask mask =
      GENERATE(AttentionMask{}, AttentionMask{{37, 0.3, 0.5}}, AttentionMask{{20}, false});
  constexpr Index kHeadDim = 19;
  const std::array<Index, 4> lengths{1, 0, 131, 7};
  const Index rows = std::accumulate(lengths.begin(), lengths.end(), Index{0});
  Random random(1);
  const auto q = random.matrix<float>(rows, 4 * kHeadDim);
  const auto k = random.matrix<float>(rows, 2 * kHeadDim);
  const auto v = random.matrix<float>(rows, 2 * kHeadDim);
  const auto dy = random.matrix<float>(rows, 4 * kHeadDim);
  const auto longest = [](const Matrix<float>& all) { return Matrix<float>(all.middleRows(1, 131)); };
  const auto defined =
      reference::attention_backward(longest(q), longest(k), longest(v), longest(dy), kHeadDim, mask);
  ThreadPool pool(3);
  on_each_instruction_set([&] {
    const auto gradients_on = [&](ThreadPool* threads) {
      Workspace workspace(threads);
      Qkv<Matrix<float>> sums{zeros_like(q), zeros_like(k), zeros_like(v)};
      attention_backward<float>({q, k, v}, dy, lengths, kHeadDim, mask, {sums.q, sums.k, sums.v}, workspace);
      return sums;
    };
    const auto alone = gradients_on(nullptr);
    const auto shared = gradients_on(&pool);
    CHECK(distance(longest(alone.q), defined.q) < kTolerance<float>);
    CHECK(distance(longest(alone.k), defined.k) < kTolerance<float>);
    CHECK(distance(longest(alone.v), defined.v) < kTolerance<float>);
    CHECK((same_bits(alone.q, shared.q) && same_bits(alone.k, shared.k) && same_bits(alone.v, shared.v)));
  });
}

TEST_CASE("A weight's gradient equals its definition across blocks, in either arithmetic") {
  const auto [rows, inputs, outputs] = GENERATE(
      std::array<Index, 3>{701, 5, 3}, std::array<Index, 3>{3, 1030, 2}, std::array<Index, 3>{2, 3, 777});
  Random random(1);
  const auto short_numbers = [&](Index cols) {  // which bfloat16 holds exactly
    return Matrix<float>((random.matrix<float>(rows, cols, 16).array().round() / 16).matrix());
  };
  const Matrix<float> x = short_numbers(inputs);
  const Matrix<float> dy = short_numbers(outputs);
  Workspace workspace;
  on_each_instruction_set([&] {
    for (const Arithmetic arithmetic : {Arithmetic::exact, Arithmetic::bf16}) {
      Matrix<float> sum = Matrix<float>::Ones(outputs, inputs);
      linear_backward_weight<float>(x, dy, sum, workspace, arithmetic);
      CHECK(distance(sum.array() - 1, reference::linear_backward_weight(x, dy)) < kTolerance<float>);
    }
  });
}

TEST_CASE("Rounded weights have no backward pass") {
  Workspace workspace;
  Matrix<float> dx(1, 2);
  const auto layer = Linear<float>::from_out_in(Matrix<float>::Ones(2, 2), {.weights = Weights::q8});
  CHECK_ERROR(layer.backward(Matrix<float>(dx.setOnes()), dx, workspace),
              "quantized weights has no backward pass");
}

}  // namespace
}  // namespace gyre::test
