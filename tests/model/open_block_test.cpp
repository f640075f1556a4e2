// Blocks of any shape, mixers from outside the library, and hooks.
#include <algorithm>
#include <string>
#include <vector>

#include "gyre/generate/batch.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"
#include "support/models.hpp"

namespace gyre::test {
namespace {

/// A recurrence, state = decay * state + x, whose cache can go back only to its start.
template <class Scalar>
class DecayingSum {
 public:
  struct Cache {
    Matrix<Scalar> state;
    Index count = 0;
    [[nodiscard]] Index length() const { return count; }
    void truncate(Index /*length*/) {
      state.setZero();
      count = 0;
    }
  };

  DecayingSum(double decay, Index d_model, WeightReader<Scalar>& weights, const std::string& prefix)
      : decay_(static_cast<Scalar>(decay)), out_(weights.linear(prefix + "out", d_model, d_model)) {}

  [[nodiscard]] Cache make_cache(const CacheOptions& /*options*/) const {
    return {Matrix<Scalar>::Zero(1, out_.inputs())};
  }

  void apply(View<const Scalar> x, Runs<Cache> runs, const Target<Scalar>& out, Workspace& workspace) const {
    Scratch scratch(workspace);
    View<Scalar> sums = scratch.matrix<Scalar>(x.rows(), x.cols());
    for (Index row = 0; const auto& [cache, rows] : runs) {
      for (Index i = 0; i < rows; ++i, ++row, ++cache->count)
        sums.row(row) = cache->state = decay_ * cache->state + x.row(row);
    }
    out_.apply(sums, out, workspace);
  }

 private:
  Scalar decay_;
  Linear<Scalar> out_;
};

/// Attention, then a recurrence, so that the first must follow the second when that goes further back.
Config recurrent_config() {
  Config config = odd_config(FfnKind::top2);
  config.blocks[1].branches[0] = {.name = "sum", .mixer = custom_mixer<DecayingSum<float>>(0.5)};
  return config;
}

TEST_CASE("A custom mixer's parameters are listed, counted and read from its constructor") {
  const Config config = recurrent_config();
  const std::vector all = parameters(config);
  const auto own = std::ranges::find(all, "blocks.1.sum.out.weight", &Parameter::name);
  REQUIRE(own != all.end());
  CHECK(own->part == Part::other);
  CHECK(parameter_counts(config).total == parameter_counts(odd_config(FfnKind::top2)).total - 3 * 18 * 18);
  auto matrices = random_parameters<float>(config);
  matrices.erase(own->name);
  CHECK_ERROR(Transformer<float>(config, matrices), "blocks.1.sum.out.weight is missing");
  CHECK_ERROR(Transformer<double>(config, 1), "for another scalar");
}

TEST_CASE("Sessions stay right on a mixer that cannot go back") {
  const auto model = random_model<float>(recurrent_config());
  const TokenMatrix ids = random_ids(1, 20);
  const std::span<const Token> tokens(ids.data(), 20);
  const Matrix<float> expected = model.forward(ids).logits;
  const auto check = [&](Session<float>& session) {
    CHECK(same_bits(view_of(session.logits().data(), 1, kOddVocabulary), expected.row(session.length() - 1)));
  };
  Session session(model);
  session.feed(tokens.first(9));
  check(session);
  Session fork = session.fork();
  session.advance(tokens[9], std::array<Token, 2>{(tokens[10] + 1) % 37, 1});  // a draft that misses
  session.advance(tokens[10]);
  check(session);
  session.rewind(4);
  check(session);
  fork.rewind(7);
  Batch<float>().feed({{&session, tokens.subspan(4, 3)}, {&fork, tokens.subspan(7)}});
  check(session);
  check(fork);

  Cache<float> cache = model.make_cache();
  model.forward(ids, {.cache = &cache});
  cache[0].truncate(5);
  CHECK((cache[0].length() == 5 && cache[0].computed() == 0));
  CHECK(cache[0].of<KvCache<float>>(0).length() == 0);
  CHECK_ERROR(random_model<float>(odd_config(FfnKind::top2)).forward(ids, {.cache = &cache}),
              "another kind of layer");
}

/// Does nothing, so its cache never advances.
struct ForgetfulMixer {
  using Cache = DecayingSum<float>::Cache;
  ForgetfulMixer(int /*settings*/, Index /*d_model*/, WeightReader<float>& /*weights*/,
                 const std::string& /*prefix*/) {}
  [[nodiscard]] static Cache make_cache(const CacheOptions& /*options*/) { return {}; }
  static void apply(View<const float> /*x*/, Runs<Cache> /*runs*/, const Target<float>& /*out*/,
                    Workspace& /*workspace*/) {}
};

TEST_CASE("A mixer that does not advance its cache is found out") {
  Config config = odd_config(FfnKind::dense);
  config.blocks[0].branches[0].mixer = custom_mixer<ForgetfulMixer>(0);
  CHECK_ERROR(Transformer<float>(config, 1).forward(random_ids(1, 3)),
              "at length 0, where its rows end at 3");
}

/// Its cache claims little room, and ignores `truncate`.
struct StubbornMixer {
  struct Cache {
    Index count = 0;
    [[nodiscard]] Index length() const { return count; }
    static Index capacity() { return 8; }
    static void truncate(Index /*length*/) {}
  };
  StubbornMixer(int /*settings*/, Index /*d_model*/, WeightReader<float>& /*weights*/,
                const std::string& /*prefix*/) {}
  [[nodiscard]] static Cache make_cache(const CacheOptions& /*options*/) { return {}; }
  static void apply(View<const float> /*x*/, Runs<Cache> runs, const Target<float>& /*out*/,
                    Workspace& /*workspace*/) {
    for (const auto& [cache, rows] : runs) cache->count += rows;
  }
};

TEST_CASE("A cache that does not go back is found out") {
  Config config = odd_config(FfnKind::dense);
  config.blocks[0].branches[0].mixer = custom_mixer<StubbornMixer>(0);
  Session session(Transformer<float>(config, 1));
  session.feed(std::vector<Token>(100, 1));
  session.rewind(5);
  CHECK_ERROR(session.logits(), "did not go back to length 4");
}

TEST_CASE("A reserved session does not allocate on the page that it shared with a fork") {
  Session session(random_model<float>(varied_config()), {.cache = {.capacity = 700}});
  const std::array<Token, 4> guesses{1, 1, 1, 1};
  session.feed(std::vector<Token>(253, 2));
  CHECK(count_allocations([&] { session.advance(3, guesses); }) == 0);
  const Session first = session.fork();
  CHECK(count_allocations([&] { session.advance(4); }) == 0);
  session.feed(std::vector<Token>(300, 2));
  const Session second = session.fork();
  session.rewind(256);
  CHECK(count_allocations([&] { session.logits(); }) == 0);
}

TEST_CASE("A block is the sum that its branches describe, in every shape") {
  constexpr Index kWidth = 18;
  BlockConfig config = pre_norm_block({.heads = 3, .kv_heads = 1, .head_dim = 6}, {.widths = {20}}, 0.75);
  config.parallel = GENERATE(false, true);
  const int norms = GENERATE(1, 2, 3, 4);  // before, after, both, of the sum
  for (BranchConfig& branch : config.branches) {
    branch.norm = (norms & 1) != 0;
    branch.output_norm = (norms & 2) != 0;
    branch.sum_norm = (norms & 4) != 0;
  }
  const auto matrices = random_parameters<double>(
      {.vocab_size = 1, .d_model = kWidth, .blocks = {config}, .norm = NormKind::layer});
  WeightReader<double> weights(named_weights(matrices));
  const Attention<double> attention(config.attention(), kWidth, weights, "blocks.0.attention.");
  const FeedForward<double> ffn(config.ffn(), kWidth, weights, "blocks.0.ffn.");
  Workspace workspace;

  const Matrix<double> input = Random(1).matrix<double>(5, kWidth);
  Matrix<double> expected = input;
  for (const int branch : {1, 2}) {
    const auto normed = [&](int kind, const char* name, const Matrix<double>& x) {
      const std::string path = std::format("blocks.0.{}{}", name, branch);
      return (norms & kind) != 0
                 ? reference::layer_norm(x, matrices.at(path + ".weight"), matrices.at(path + ".bias"))
                 : x;
    };
    Matrix<double> y = normed(1, "norm", config.parallel ? input : expected);
    auto cache = attention.make_cache();
    branch == 1 ? attention.apply(y, cache, y, workspace) : ffn.apply(y, y, workspace);
    expected = normed(4, "sum_norm", expected + 0.75 * normed(2, "output_norm", y));
  }
  const Block<double> block(config, kWidth, weights, "blocks.0.", {NormKind::layer});
  BlockCache cache = block.make_cache();
  Matrix<double> x = input;
  block.apply(x, cache, workspace);
  CHECK(distance(x, expected) < kTolerance<double>);
}

TEST_CASE("A bad block is refused by name, and so is a sequence past the learned positions") {
  Config config = odd_config(FfnKind::top2);
  config.learned_positions = 4;
  CHECK_ERROR(Transformer<float>(config, 1).forward(random_ids(1, 5)), "learned only 4 positions");
  Session session(Transformer<float>(config, 1), {.context_length = 9});
  session.feed({1});
  auto generation = session.generate();
  CHECK(std::ranges::distance(generation) == 3);
  CHECK(generation.stop_reason() == StopReason::context_full);
  config.blocks[0].branches[0].mixer = config.blocks[0].ffn();
  CHECK_ERROR(config.blocks[0].attention(), "the block has no attention");
  CHECK_ERROR(Transformer<float>(config, 1).forward(random_ids(1, 2)), "layer 0 has two routers");
  config.blocks[0].branches[0].name = "ffn";
  CHECK_ERROR(parameters(config), "two branches of a block are named ffn");
}

TEST_CASE("Hooks see every layer's hidden states and every token's routing, and change nothing") {
  const Config config = odd_config(FfnKind::top2);
  const auto matrices = random_parameters<float>(config);
  const Transformer<float> model(config, matrices);
  constexpr Index kTime = 41;
  const TokenMatrix ids = random_ids(19, kTime);  // several chunks, and two turns
  std::vector<Matrix<float>> hidden(3, Matrix<float>::Zero(ids.size(), 18));
  Matrix<float> probabilities = Matrix<float>::Zero(ids.size(), 4);
  const auto scatter = [](std::span<const TokenPlace> places, View<const float> rows, Matrix<float>& all) {
    for (Index row = 0; const auto [sequence, position] : places)
      all.row(sequence * kTime + position) += rows.row(row++);
  };
  const Hooks<float> hooks{
      .hidden_states = [&](Index layer, auto places,
                           auto rows) { scatter(places, rows, hidden.at(to_size(layer + 1))); },
      .routing =
          [&](Index layer, auto places, auto /*experts*/, auto rows) {
            if (layer == 1) scatter(places, rows, probabilities);
          }};
  const auto watched = model.forward(ids, {.last_only = true, .hooks = &hooks});
  CHECK(same_bits(watched.logits, model.forward(ids, {.last_only = true}).logits));

  const auto plain = model.forward(ids, {.collect_routing = true, .hidden_states = true});
  CHECK(same_bits(hidden[0], embed({ids.data(), to_size(ids.size())}, matrices.at("embedding.weight"))));
  CHECK(same_bits(rms_norm(hidden[2], matrices.at("norm.weight")), plain.hidden));
  CHECK(distance(probabilities.rowwise().sum(), Matrix<float>::Ones(ids.size(), 1)) < kTolerance<float>);
  CHECK(same_bits(route(probabilities, 2, true).experts, plain.routing[1]));
}

TEST_CASE("Layers that have been moved from still work") {
  WeightReader<float> weights(random_weights(1));
  const Matrix<float> input = Random(1).matrix<float>(5, 21);
  const auto check = [&](auto layer, const auto& run) {
    const Matrix<float> expected = run(layer);
    [](auto& from) { return decltype(layer)(std::move(from)); }(layer);
    CHECK(same_bits(run(layer), expected));
  };
  const BlockConfig config = varied_config().blocks[1];
  Workspace workspace;
  check(Block<float>(config, 21, weights), [&](const Block<float>& block) {
    Matrix<float> x = input;
    BlockCache cache = block.make_cache();
    block.apply(x, cache, workspace);
    return x;
  });
  check(FeedForward<float>(config.ffn(), 21, weights), [&](const FeedForward<float>& ffn) {
    Matrix<float> x = input;
    ffn.apply(x, x, workspace);
    return x;
  });
}

}  // namespace
}  // namespace gyre::test
