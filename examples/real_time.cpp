// A loop that may not allocate, such as an audio callback: pack once, warm up once, then write into your own
// buffers. Needs only Eigen.

#include <array>
#include <cmath>
#include <gyre/kernels.hpp>
#include <iostream>

namespace {

constexpr int kWidth = 32;
constexpr int kHeadDim = 16;
constexpr int kHidden = 96;
constexpr int kHistory = 512;  // frames
using Frame = std::array<float, kWidth>;

/// Lets each frame attend to those before it, then passes it through a SwiGLU.
class FrameFilter {
 public:
  void process(Frame& frame) {
    if (cache_.length() == kHistory) cache_.clear();
    auto x = gyre::view_of(frame.data(), 1, kWidth);
    norm_.apply(x, x, workspace_);  // the output may be the input
    project_.apply(x, qkv_, workspace_);
    rope_.apply(qkv_.leftCols(2 * kWidth), cache_.length(), qkv_.leftCols(2 * kWidth), workspace_);
    gyre::causal_attention(qkv_.leftCols(kWidth), qkv_.middleCols(kWidth, kWidth), qkv_.rightCols(kWidth),
                           cache_, x, workspace_);
    ffn_.apply(x, x, workspace_);
  }

  /// The first call sizes the workspace, so make it before the loop starts.
  void warm_up() {
    Frame silence{};
    process(silence);
    cache_.clear();
  }

 private:
  static Eigen::MatrixXf weights(int in, int out) { return Eigen::MatrixXf::Random(in, out) / std::sqrt(in); }

  gyre::RmsNorm<float> norm_{Eigen::VectorXf::Ones(kWidth)};
  gyre::Linear<float> project_ = gyre::Linear<float>::from_in_out(weights(kWidth, 3 * kWidth));
  gyre::Rope<float> rope_{kHeadDim};
  gyre::Mlp<float> ffn_ =
      gyre::pack_swiglu(weights(kWidth, kHidden), weights(kWidth, kHidden), weights(kHidden, kWidth));
  gyre::KvCache<float> cache_{kWidth / kHeadDim, kHeadDim, {.capacity = kHistory}};
  gyre::Matrix<float> qkv_{1, 3 * kWidth};
  gyre::Workspace workspace_;
};

}  // namespace

int main() {
  FrameFilter filter;
  filter.warm_up();
  Frame frame{};
  float phase = 0;
  for (int count = 0; count < 2000; ++count) {
    for (float& sample : frame) sample = std::sin(phase += 0.05F);
    filter.process(frame);
  }
  std::cout << "the last frame starts with " << gyre::view_of(frame.data(), 1, 4) << '\n';
}
