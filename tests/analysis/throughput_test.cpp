#include "gyre/analysis/throughput.hpp"

#include "generate/sessions.hpp"
#include "support/catch.hpp"

using namespace gyre;
using namespace gyre::test;

TEST_CASE("throughput runs each part that is asked for, once more than it is timed") {
  ThroughputOptions options{.prompt = GENERATE(0, 9),
                            .generate = GENERATE(0, 4),
                            .depth = 7,
                            .batch = 3,
                            .all_logits = true,
                            .repeats = 2};
  Index tokens = 0;
  options.progress = [&](Index done, Index total) {
    tokens = done;
    return total == 3 * 3 * (options.prompt + options.generate);
  };
  const Throughput speed = measure_throughput(tiny_model(), options);
  CHECK(tokens == 3 * 3 * (options.prompt + options.generate));
  CHECK((speed.prompt > 0) == (options.prompt > 0));
  CHECK((speed.decode > 0) == (options.generate > 0));
}

TEST_CASE("throughput can be cancelled, and refuses bad sizes") {
  const auto model = tiny_model();
  CHECK(measure_throughput(model, {.prompt = 2, .progress = [](Index, Index) { return false; }}).decode == 0);
  CHECK_ERROR(measure_throughput(model, {.batch = 0}), "batch is 0");
  CHECK_ERROR(measure_throughput(model, {.repeats = 0}), "repeats is 0");
}

TEST_CASE("the median of an even count lies between the middle two") {
  CHECK(detail::median({9, 1, 4}) == 4);
  CHECK(detail::median({9, 1, 4, 2}) == 3);
}
