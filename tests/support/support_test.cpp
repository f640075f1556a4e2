// Other tests assert that nothing is allocated. These show that an allocation would be noticed.
#include <Eigen/Core>
#include <memory>
#include <new>
#include <vector>

#include "support/allocations.hpp"
#include "support/catch.hpp"

namespace gyre::test {
namespace {

struct alignas(64) CacheLine {
  char bytes[64];
};

/// Stops the compiler from removing an allocation: it must assume that an unknown function uses the memory.
void escape(const void* memory) {
  static void (*const volatile observe)(const void*) = [](const void* /*memory*/) {};
  observe(memory);
}

void allocate_twice() {
  escape(std::vector<int>(10).data());
  escape(std::make_unique<CacheLine>().get());
}

bool throws_when_failing(std::ptrdiff_t n) {
  try {
    const FailAllocation guard(n);
    allocate_twice();
  } catch (const std::bad_alloc&) {
    return true;
  }
  return false;
}

TEST_CASE("plain and aligned allocations are counted once each") {
  CHECK(count_allocations([] {}) == 0);
  CHECK(count_allocations(allocate_twice) == 2);
}

#ifdef __GLIBC__
TEST_CASE("Eigen's allocations are counted") {
  CHECK(count_allocations([] { escape(Eigen::VectorXf(100).data()); }) == 1);
}
#endif

TEST_CASE("the chosen allocation fails") {
  CHECK(throws_when_failing(1));
  CHECK(throws_when_failing(2));
  CHECK_FALSE(throws_when_failing(3));
  CHECK_NOTHROW(allocate_twice());
}

TEST_CASE("an error's message is captured") {
  CHECK(error_of([] {}).empty());
  CHECK_ERROR(fail("width {} is odd", 3), "width 3");
}

}  // namespace
}  // namespace gyre::test
