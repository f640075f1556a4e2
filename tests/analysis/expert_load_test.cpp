#include "gyre/analysis/expert_load.hpp"

#include <string>

#include "generate/sessions.hpp"
#include "gyre/analysis/heat_map.hpp"
#include "support/catch.hpp"

using namespace gyre;
using namespace gyre::test;

TEST_CASE("expert load counts what forward routes, in the layers that have a router") {
  Config config = tiny_model(GENERATE(FfnKind::top2, FfnKind::shared)).config();
  config.blocks.front().ffn() = ffn_preset(FfnKind::dense, 30);
  const Transformer<float> model(config, 1);
  const Tokens tokens = some_tokens(200);
  const ExpertLoad load = expert_load(model, tokens, {.window = 100});

  const TokenMatrix routing =
      model.forward(view_of(tokens.data(), 2, 100), {.collect_routing = true}).routing.at(0);
  CHECK(load.tokens == 200);
  CHECK(load.window == 100);
  REQUIRE(load.layers.size() == 1);
  const LayerLoad& layer = load.layers.front();
  CHECK(layer.layer == 1);
  REQUIRE(layer.experts() == config.blocks.back().ffn().routed_experts());
  for (Token expert = 0; expert < layer.experts(); ++expert) {
    CHECK(layer.counts[to_size(expert)] == (routing.array() == expert).count());
  }
}

TEST_CASE("expert load needs a router and tokens") {
  CHECK_ERROR(expert_load(tiny_model(FfnKind::dense), some_tokens(3)), "no router");
  CHECK_ERROR(expert_load(tiny_model(), Tokens{}), "no tokens");
}

TEST_CASE("a layer's load is measured against an even share") {
  const LayerLoad layer{.counts = {1, 0, 5, 2}};
  CHECK(layer.share(2) == 0.625);
  CHECK(layer.relative_load(3) == 1);
  CHECK(layer.peak_load() == 2.5);
  CHECK(layer.unused() == 1);
}

TEST_CASE("the heat map shows each share, and keeps its title as text") {
  const std::string svg =
      heat_map_svg({.tokens = 8, .layers = {{.layer = 7, .counts = {1, 0, 5, 2}}}}, "a<b>&\x01é");
  const auto has = [&](const char* part) { return svg.contains(part); };
  CHECK(has(">a&#60;b&#62;&#38; é<"));
  CHECK(has(">62.5%<"));
  CHECK(has(R"svg("rgb(33,102,172)"><title>layer 7, expert 1: 0 tokens)svg"));
  CHECK(has(R"svg("rgb(243,241,236)"><title>layer 7, expert 3: 2 tokens)svg"));
}
