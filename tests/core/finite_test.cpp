#include "gyre/core/finite.hpp"

#include <limits>
#include <vector>

#include "support/catch.hpp"

namespace gyre::test {
namespace {

TEMPLATE_TEST_CASE("all_finite finds one bad number at any place", "", float, double, Eigen::half,
                   Eigen::bfloat16) {
  using Limits = std::numeric_limits<TestType>;
  for (Index count = 1; count <= 9; ++count) {
    for (const TestType good : {(Limits::max)(), Limits::lowest(), Limits::denorm_min(), TestType(0)}) {
      CHECK(all_finite(kFormatOf<TestType>, std::vector(to_size(count), good).data(), count));
    }
    for (const TestType bad : {Limits::infinity(), TestType(-Limits::infinity()), Limits::quiet_NaN()}) {
      for (Index place = 0; place <= count; ++place) {
        std::vector numbers(to_size(count + 1), Limits::lowest());
        numbers[to_size(place)] = bad;
        CAPTURE(count, place);
        CHECK(all_finite(kFormatOf<TestType>, numbers.data(), count) == (place == count));
      }
    }
  }
}

TEST_CASE("require_positive names the setting and its value") {
  CHECK(error_of([] { require_positive(1e-300, "the base"); }).empty());
  CHECK_ERROR(require_positive(-2.5, "the base"), "the base must be positive and finite, not -2.5");
  CHECK_ERROR(require_positive(0, "the base"), "not 0");
  CHECK_ERROR(require_positive(std::numeric_limits<double>::infinity(), "the base"), "not inf");
}

}  // namespace
}  // namespace gyre::test
