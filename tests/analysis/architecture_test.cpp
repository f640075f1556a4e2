#include "gyre/analysis/architecture.hpp"

#include "support/catch.hpp"

using namespace gyre;

TEST_CASE("parameters are counted by part") {
  const Config config = make_config(
      {.vocab_size = 50, .d_model = 8, .layers = 3, .heads = 2, .hidden = 22, .ffn = FfnKind::top1});
  const std::map<Part, std::int64_t> expected{{Part::embedding, 50 * 8},
                                              {Part::attention, 3 * 4 * 8 * 8},
                                              {Part::router, 3 * 4 * 8},
                                              {Part::experts, 3 * 2 * 8 * 20},
                                              {Part::norms, 7 * 8}};
  CHECK(parameters_by_part(config) == expected);
}

TEST_CASE("the kinds of equal total give their budget back") {
  const Config dense = make_config({.vocab_size = 50, .d_model = 8, .layers = 3, .heads = 2, .hidden = 99});
  const FfnKind kind =
      GENERATE(FfnKind::dense, FfnKind::swiglu, FfnKind::top1, FfnKind::top2, FfnKind::shared);
  const Config config = with_ffn(dense, kind, 33);
  CHECK(config.blocks.back().ffn() == ffn_preset(kind, 33));
  CHECK(dense_equivalent_width(config) == 33);
}
