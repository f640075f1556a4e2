// A model of your own from the public layers. This one classifies a sequence of feature vectors: a standard
// block, then a block whose attention and experts work side by side, then a head on the last row.

#include <gyre/kernels.hpp>
#include <gyre/model/transformer.hpp>
#include <iostream>

int main() {
  constexpr gyre::Index kFeatures = 6;
  constexpr gyre::Index kWidth = 32;
  constexpr gyre::Index kClasses = 3;
  const gyre::AttentionConfig local{.heads = 4, .kv_heads = 2, .head_dim = 8, .window = 16};
  const gyre::FfnConfig experts{
      .widths = {16, 16, 16, 32}, .activation = gyre::Activation::relu, .top_k = 2, .shared_expert = true};

  // Layers read their tensors by name. For trained ones, pass gyre::named_weights(your_matrices).
  gyre::WeightReader<float> weights(gyre::random_weights(/*seed=*/1));
  const auto input = weights.linear("input", kWidth, kFeatures);
  const gyre::Block<float> block(gyre::pre_norm_block(local, gyre::ffn_preset(gyre::FfnKind::swiglu, 96)),
                                 kWidth, weights, "first.");
  const auto norm = weights.norm("second.norm", kWidth);
  const gyre::Attention<float> attention(local, kWidth, weights, "second.attention.");
  const gyre::FeedForward<float> ffn(experts, kWidth, weights, "second.ffn.");
  const auto head = weights.linear("head", kClasses, kWidth, /*bias=*/true);

  const Eigen::MatrixXf features = Eigen::MatrixXf::Random(20, kFeatures);
  gyre::Matrix<float> x(features.rows(), kWidth);
  gyre::Matrix<float> normed(features.rows(), kWidth);
  gyre::Matrix<float> scores(1, kClasses);
  auto first_cache = block.make_cache();
  auto second_cache = attention.make_cache();
  gyre::Workspace workspace;

  input.apply(features, x, workspace);
  block.apply(x, first_cache, workspace);
  norm.apply(x, normed, workspace);
  attention.apply(normed, second_cache, gyre::add_to(x), workspace);
  ffn.apply(normed, gyre::add_to(x), workspace);
  head.apply(x.bottomRows(1), scores, workspace);
  std::cout << "class probabilities: " << gyre::softmax(scores) << '\n';
}
