#include "gyre/core/workspace.hpp"

#include <algorithm>
#include <cstdint>
#include <new>

#include "support/allocations.hpp"
#include "support/catch.hpp"

namespace gyre::test {
namespace {

/// Nests scopes that each take more scratch than the last. True if every piece was aligned and kept intact.
bool nest_scratch(Workspace& workspace, Index count, int depth) {
  if (depth == 0) return true;
  Scratch scratch(workspace);
  const std::span<int> piece = scratch.array<int>(count);
  std::fill(piece.begin(), piece.end(), depth);
  return nest_scratch(workspace, 3 * count + 1, depth - 1) &&
         reinterpret_cast<std::uintptr_t>(piece.data()) % detail::kCacheLine == 0 &&
         std::count(piece.begin(), piece.end(), depth) == count;
}

TEST_CASE("A workspace allocates only for a call larger than any before") {
  Workspace workspace;
  CHECK(nest_scratch(workspace, 33, 6));
  for (Index count = 33; count >= 0; --count) {
    bool intact = false;
    CHECK(count_allocations([&] { intact = nest_scratch(workspace, count, 6); }) == 0);
    CHECK(intact);
  }
  CHECK(count_allocations([&] { nest_scratch(workspace, 3000, 6); }) > 0);
}

TEST_CASE("A workspace outlives a failed allocation") {
  const int nth = GENERATE(1, 2, 3, 4);
  Workspace workspace;
  const auto starved = [&] {
    const FailAllocation guard(nth);
    nest_scratch(workspace, 33, 6);
  };
  CHECK_THROWS_AS(starved(), std::bad_alloc);
  CHECK(nest_scratch(workspace, 33, 6));
}

TEST_CASE("A piece of an arena outlives the arena") {
  detail::Buffer first;
  detail::Buffer second;
  {
    detail::Arena arena(256);
    first = arena.allocate(65);
    second = arena.allocate(128);
    std::fill_n(arena.allocate(1000).data(), 1000, std::byte{3});
  }
  CHECK(second.data() - first.data() == 128);
  std::fill_n(first.data(), 65, std::byte{1});
  std::fill_n(second.data(), 128, std::byte{2});
  CHECK(first.data()[64] == std::byte{1});
}

}  // namespace
}  // namespace gyre::test
