#include "mixed_side.hpp"

#include "gyre/generate/session.hpp"
#include "gyre/kernels/swiglu.hpp"

namespace gyre::test {

struct Shared {
  Transformer<float> model;
  Cache<float> cache;
  Output<float> output;
  Session<float> session;
};

namespace {

Shared* create() {
  const Transformer<float> model(
      make_config(
          {.vocab_size = 37, .d_model = 24, .layers = 2, .heads = 2, .hidden = 70, .ffn = FfnKind::top2}),
      1);
  auto* shared = new Shared{model, model.make_cache(), {}, Session(model)};
  shared->output = model.forward(TokenMatrix{{1, 2, 3, 4, 5, 6, 7}}, {.cache = &shared->cache});
  shared->session.feed({1, 2, 3});
  return shared;
}

/// Extends, replaces and reads what `create` made.
Matrix<float> use(Shared& shared) {
  for (const Token token : shared.session.generate({.max_tokens = 3, .sampling = {.temperature = 1}})) {
    shared.output = shared.model.forward(TokenMatrix::Constant(1, 7, token), {.cache = &shared.cache});
  }
  const Matrix<float>& x = shared.output.logits;
  return x + swiglu(x, x.transpose() / 100, x.transpose() / 100, x / 100);
}

void destroy(Shared* shared) { delete shared; }

}  // namespace

#ifdef __AVX2__
Side avx2_side() { return {create, use, destroy}; }
#else
Side plain_side() { return {create, use, destroy}; }
#endif

}  // namespace gyre::test
