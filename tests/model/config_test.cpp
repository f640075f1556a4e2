#include "gyre/model/config.hpp"

#include <functional>
#include <limits>
#include <vector>

#include "gyre/model/parameters.hpp"
#include "gyre/model/presets.hpp"
#include "support/catch.hpp"
#include "support/models.hpp"

namespace gyre::test {
namespace {

ParameterCounts counts_at(FfnKind kind, Index hidden) {
  return parameter_counts(
      make_config({.vocab_size = 11, .d_model = 12, .layers = 3, .heads = 2, .hidden = hidden, .ffn = kind}));
}

TEST_CASE("The six FFN kinds match the dense layer's budget") {
  for (Index hidden = 6; hidden < 20; ++hidden) {
    CAPTURE(hidden);
    const std::int64_t budget = counts_at(FfnKind::dense, hidden).total;
    CHECK(budget == 11 * 12 + 12 + 3 * (2 * 12 + 4 * 12 * 12 + 2 * 12 * hidden));
    for (const FfnKind kind : {FfnKind::top1, FfnKind::top2, FfnKind::shared}) {
      CHECK(counts_at(kind, hidden).total == budget);
    }
    const ParameterCounts wide = counts_at(FfnKind::top2_active, hidden);
    CHECK(wide.active_min == wide.active_max);
    CHECK(wide.active_max == budget - hidden % 2 * 3 * 2 * 12);
    const ParameterCounts gated = counts_at(FfnKind::swiglu, hidden);
    CHECK(std::abs(gated.total - budget) <= 3 * 12);
    CHECK(gated.active_min == gated.total);
  }
  CHECK(ffn_preset(FfnKind::top1, 13).widths == std::vector<Index>{3, 3, 3, 2});
}

TEST_CASE("Kinds are found by name") {
  for (const FfnKind kind : kFfnKinds) CHECK(ffn_kind_named(name_of(kind)) == kind);
  CHECK(!ffn_kind_named("top3"));
}

TEST_CASE("Active counts leave out the experts that a token skips, with their biases") {
  Config config = varied_config();
  config.blocks[1].ffn().bias = true;
  const auto expert = [&](Index width) { return 3 * config.d_model * width + 2 * width + config.d_model; };
  const ParameterCounts counts = parameter_counts(config);
  CHECK(counts.active_min == counts.total - expert(33) - expert(7));
  CHECK(counts.active_max == counts.total - expert(1) - expert(2));
}

TEST_CASE("A model far too large to allocate can be counted") {
  const Config config = make_config({.vocab_size = kMaxVocabulary,
                                     .d_model = kMaxWidth,
                                     .layers = kMaxLayers,
                                     .heads = 1,
                                     .hidden = kMaxWidth});
  CHECK(parameter_counts(config).total ==
        kMaxWidth * (kMaxVocabulary + 1 + kMaxLayers * (2 + 6 * std::int64_t{kMaxWidth})));
}

TEST_CASE("Bad sizes are refused by value") {
  const auto make = [](Index d_model, Index heads, Index hidden, Index layers = 1) {
    return make_config({.vocab_size = 5,
                        .d_model = d_model,
                        .layers = layers,
                        .heads = heads,
                        .hidden = hidden,
                        .ffn = FfnKind::top2});
  };
  CHECK_ERROR(make(12, 5, 8), "heads is 5");
  CHECK_ERROR(make(12, 0, 8), "heads is 0");
  CHECK_ERROR(make(12, 4, 8), "even head width, not 3");
  CHECK_ERROR(make(12, 4, 8, 0), "even head width, not 3");
  CHECK_ERROR(make(-12, 2, 8), "d_model is -12");
  CHECK_ERROR(make(12, 2, 5), "hidden is 5");
  CHECK_ERROR(make(12, 2, 8, -1), "layers is -1");
}

TEST_CASE("Bad settings are refused by value") {
  using Edit = std::function<void(Config&)>;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::vector<std::pair<Edit, const char*>> mistakes{
      {[](Config& config) { config.vocab_size = 0; }, "vocab_size is 0"},
      {[](Config& config) { config.norm_epsilon = -1; }, "epsilon is -1"},
      {[](Config& config) { config.logit_scale = kInfinity; }, "logit scale is inf"},
      {[](Config& config) { config.context_length = 0; }, "context length must be positive, not 0"},
      {[](Config& config) { config.blocks[0].attention().kv_heads = 3; }, "kv_heads is 3"},
      {[](Config& config) { config.blocks[0].attention().window = 0; }, "window must be positive, not 0"},
      {[](Config& config) { config.blocks[0].attention().rope = RopeConfig{.base = -2}; }, "not -2"},
      {[](Config& config) { config.blocks[0].ffn().widths = {}; }, "experts is 0"},
      {[](Config& config) { config.blocks[1].ffn().widths[2] = -4; }, "width is -4"},
      {[](Config& config) { config.blocks[1].ffn().top_k = 0; }, "top_k is 0"},
      {[](Config& config) { config.blocks[1].ffn().top_k = 6; }, "top_k is 6"}};
  for (const auto& mistake : mistakes) {
    Config config = varied_config();
    mistake.first(config);
    CHECK_ERROR(parameter_counts(config), mistake.second);
    CHECK_ERROR(Transformer<float>(config, 1), mistake.second);
  }
}

}  // namespace
}  // namespace gyre::test
