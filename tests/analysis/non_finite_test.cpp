#include "generate/sessions.hpp"
#include "gyre/analysis/expert_load.hpp"
#include "gyre/analysis/score.hpp"
#include "gyre/analysis/throughput.hpp"
#include "support/catch.hpp"

using namespace gyre;
using namespace gyre::test;

TEST_CASE("no measurement is taken of activations that overflow") {
  const auto sound = tiny_model();
  Config config = sound.config();
  config.embedding_scale = 1e300;
  const Transformer<float> broken(config, 1);
  const Tokens tokens = some_tokens(20);

  CHECK_ERROR(expert_load(broken, tokens), "not finite");
  CHECK_ERROR(score(broken, tokens), "not finite");
  CHECK_ERROR(score(sound, tokens, {}, &broken), "not finite");
  CHECK_ERROR(measure_throughput(broken, {.prompt = 4, .generate = 0}), "not finite");
  CHECK_ERROR(measure_throughput(broken, {.prompt = 0, .generate = 2}), "not finite");
}
