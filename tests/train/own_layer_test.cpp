#include "train/training.hpp"

namespace gyre::test {
namespace {

enum class Flaw { none, plain_eigen, plain_result, own_workspace, expression, plain_parameter, append };

/// Uses each kernel that has a backward pass: in place, onto what is there, and on memory that it has used
/// before.
class EveryKernel {
 public:
  using Cache = KvCache<double>;

  EveryKernel(Flaw flaw, Index width, WeightReader<double>& weights, const std::string& prefix)
      : flaw_(flaw),
        in_(weights.linear(prefix + "in", 4, width, /*bias=*/true)),
        gate_(weights.linear(prefix + "gate", 4, 4)),
        out_(weights.linear(prefix + "out", width, 4)),
        norm_(weights.norm(prefix + "norm", 2)),
        layer_norm_(weights.layer_norm(prefix + "layer_norm", 4)),
        fixed_(Linear<double>::from_out_in(Random(3).matrix<double>(4, 4))) {
    if (flaw == Flaw::plain_parameter) weights.vector(prefix + "scale", 4);
  }

  [[nodiscard]] static Cache make_cache(const CacheOptions& options) { return {1, 4, options}; }

  void apply(View<const double> x, Runs<Cache> runs, const Target<double>& out, Workspace& workspace) const {
    Scratch scratch(workspace);
    Workspace other;
    auto a = scratch.matrix<double>(x.rows(), 4);
    auto b = scratch.matrix<double>(x.rows(), 4);
    Matrix<double> c(x.rows(), 4);
    in_.apply(x, a, workspace);
    linear(a, {{fixed_, a, Activation::gelu}, {gate_, b, Activation::silu, &fixed_}}, workspace);
    linear(a, {{gate_, add_to(b, 0.5), Activation::identity, &gate_}}, workspace);
    Mlp<double>({}, gate_, fixed_, Activation::identity).apply(b, b, workspace);
    if (flaw_ == Flaw::plain_eigen) b *= 2;
    softmax(b, c, flaw_ == Flaw::own_workspace ? other : workspace);
    activate(c, Activation::sigmoid, c, workspace);
    assign(c, add_to(a, -2), workspace);
    norm_.apply_to_heads(a, a, workspace);
    multiply(a, a, add_to(b), workspace);
    layer_norm_.apply(b, c, workspace);
    clip(c, 0.7, write_to(c, 3), workspace);
    soft_cap(c, 2, c, workspace);
    Rope<double>(4, {.width = 2}).apply(c, 5, b, workspace);
    assign_constant(Matrix<double>::Ones(x.rows(), 2), b.columns(1, 2), workspace);
    assign(a.columns(0, 3), add_to(a.columns(1, 3)), workspace);
    if (flaw_ == Flaw::expression) activate(a + b, Activation::relu, b, workspace);
    if (flaw_ == Flaw::append) append(a, b, runs, workspace);
    attention(a, b, c, runs, a, workspace, {.causal = false});
    activate(a, Activation::gelu_tanh, a, workspace);
    out_.apply(a, out, workspace);
    if (flaw_ == Flaw::plain_result) View(out.view) += x;
  }

 private:
  Flaw flaw_;
  Linear<double> in_, gate_, out_;
  RmsNorm<double> norm_;
  LayerNorm<double> layer_norm_;
  Linear<double> fixed_;
};

Config config_with(Flaw flaw) {
  Config config = odd_config(FfnKind::dense);
  config.blocks[0].branches.push_back(
      {.name = "own", .mixer = custom_mixer<EveryKernel, double>(flaw), .scale = 0.5});
  return config;
}

TEST_CASE("Finite differences hold a user's layer, and an adapter on it") {
  const auto batch = random_examples({7, 4});
  auto model = random_trainable<double>(config_with(Flaw::none));
  check_by_finite_differences(model, batch);

  auto adapted = random_trainable<double>(config_with(Flaw::none),
                                          {.lora = LoraOptions{.rank = 2, .targets = {"gate", "in"}}});
  adapted.weights().array() += 0.1;
  check_by_finite_differences(adapted, batch);
}

TEST_CASE("What has no backward pass is refused by name") {
  const auto [flaw, message] = GENERATE(table<Flaw, const char*>({
      {Flaw::plain_eigen, "softmax reads numbers that no recorded kernel wrote"},
      {Flaw::plain_result, "RmsNorm reads numbers that no recorded kernel wrote"},
      {Flaw::own_workspace, "activate reads numbers that no recorded kernel wrote"},
      {Flaw::expression, "activate has no backward pass through an Eigen expression"},
      {Flaw::plain_parameter, "blocks.0.own.scale cannot be trained"},
      {Flaw::append, "append has no backward pass"},
  }));
  CHECK_ERROR(random_trainable<double>(config_with(flaw)).compute_gradients(random_examples({5})), message);
}

}  // namespace
}  // namespace gyre::test
