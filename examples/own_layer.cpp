// A layer that gyre lacks, a gated short convolution, takes the place of attention in a Transformer.
#include <gyre/gyre.hpp>
#include <print>

/// out(gate * conv(input * value)), where the convolution runs along time, each feature on its own.
class ShortConvolution {
 public:
  struct Cache {  // every input so far, so that it can go back to any length
    std::vector<Eigen::RowVectorXf> inputs;
    [[nodiscard]] gyre::Index length() const { return std::ssize(inputs); }
    void truncate(gyre::Index length) { inputs.resize(gyre::to_size(length)); }
  };

  /// The one declaration of the parameters: counting, fresh weights and loading all follow from it.
  ShortConvolution(gyre::Index taps, gyre::Index width, gyre::WeightReader<float>& weights,
                   const std::string& prefix)
      : input_(weights.linear(prefix + "input", width, width)),
        value_(weights.linear(prefix + "value", width, width)),
        gate_(weights.linear(prefix + "gate", width, width)),
        out_(weights.linear(prefix + "out", width, width)),
        taps_(weights.matrix(prefix + "taps", taps, width)) {}

  [[nodiscard]] Cache make_cache(const gyre::CacheOptions& /*options*/) const { return {}; }

  void apply(gyre::View<const float> x, gyre::Runs<Cache> runs, const gyre::Target<float>& out,
             gyre::Workspace& workspace) const {
    gyre::Scratch scratch(workspace);
    auto mixed = scratch.matrix<float>(x.rows(), x.cols());
    auto gate = scratch.matrix<float>(x.rows(), x.cols());
    gyre::linear(x, {{.linear = value_, .out = mixed, .gate = &input_}, {gate_, gate}}, workspace);
    for (gyre::Index row = 0; const auto& [cache, rows] : runs) {
      for (const gyre::Index end = row + rows; row < end; ++row) {
        cache->inputs.emplace_back(mixed.row(row));
        mixed.row(row).setZero();
        for (gyre::Index tap = 0; tap < (std::min)(taps_.rows(), cache->length()); ++tap)
          mixed.row(row) += taps_.row(tap).cwiseProduct(cache->inputs.rbegin()[tap]);
      }
    }
    gyre::multiply(gate, mixed, mixed, workspace);
    out_.apply(mixed, out, workspace);
  }

 private:
  gyre::Linear<float> input_, value_, gate_, out_;
  gyre::Matrix<float> taps_;  // [taps, width], the latest position's first
};

int main() {
  auto config = gyre::make_config({.vocab_size = 99, .d_model = 64, .layers = 2, .heads = 4, .hidden = 96});
  config.blocks[0].branches[0] = {.name = "conv", .mixer = gyre::custom_mixer<ShortConvolution>(3)};
  const gyre::Transformer<float> model(config, /*seed=*/1);
  const gyre::GenerateOptions options{.max_tokens = 12, .sampling = {.temperature = 1}};

  gyre::Session session(model);
  session.feed({1, 2, 3});
  gyre::Session fork = session.fork();
  for (const gyre::Token token : session.generate(options)) std::print("{} ", token);
  const std::vector logits(std::from_range, session.logits());

  session.rewind(5);  // both now go on, from different lengths, to where the session was
  std::array generations{session.generate(options), fork.generate(options)};
  gyre::Batch<float> batch;
  while (fork.length() < 15) batch.next(generations);
  session.rewind(15);
  for (auto* each : {&session, &fork}) gyre::require(std::ranges::equal(each->logits(), logits), "differs");
  std::println("\n{} parameters; a fork and a rewind gave the same logits", model.parameter_counts().total);
}
