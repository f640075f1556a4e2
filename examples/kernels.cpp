// Kernels alone, on ordinary Eigen matrices with one token a row. Needs only Eigen.

#include <gyre/kernels.hpp>
#include <iostream>

int main() {
  constexpr int kTokens = 4;
  constexpr int kWidth = 8;
  constexpr int kHeadDim = 4;
  const Eigen::MatrixXf x = Eigen::MatrixXf::Random(kTokens, kWidth);
  const Eigen::VectorXf gain = Eigen::VectorXf::Ones(kWidth);
  const Eigen::MatrixXf w_qkv = Eigen::MatrixXf::Random(kWidth + 2 * kHeadDim, kWidth);  // [out, in]
  const Eigen::MatrixXf w_router = Eigen::MatrixXf::Random(4, kWidth);

  // Two query heads share one head of keys and values. Blocks and expressions go in as they are.
  const auto qkv = gyre::linear(gyre::rms_norm(x, gain), w_qkv);
  const auto q = gyre::rope(qkv.leftCols(kWidth), kHeadDim);
  const auto k = gyre::rope(qkv.middleCols(kWidth, kHeadDim), kHeadDim);
  const auto attended = gyre::causal_attention(q, k, qkv.rightCols(kHeadDim), kHeadDim);
  const auto [experts, weights] = gyre::route(gyre::linear(x + attended, w_router), 2, /*renormalize=*/true);

  std::cout << "attention:\n" << attended << "\n\neach token's two experts:\n" << experts;
  std::cout << "\n\ntheir weights:\n" << weights << '\n';
}
