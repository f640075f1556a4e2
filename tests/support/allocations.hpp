#pragma once

#include <cstddef>

// Watches the heap, on all threads. It always sees operator new. Eigen calls malloc instead, which is counted
// with glibc or a sanitizer, and can be made to fail with glibc and no sanitizer.
namespace gyre::test {

/// Allocations since the program started.
std::ptrdiff_t allocations_so_far();

template <class Callable>
std::ptrdiff_t count_allocations(Callable&& callable) {
  const std::ptrdiff_t before = allocations_so_far();
  callable();
  return allocations_so_far() - before;
}

/// While it lives, the n-th allocation (the first is 1) throws std::bad_alloc. All others succeed.
/// Keep Catch2's macros out of its scope: they allocate too.
class FailAllocation {
 public:
  explicit FailAllocation(std::ptrdiff_t n);
  ~FailAllocation();
  FailAllocation(const FailAllocation&) = delete;
  FailAllocation& operator=(const FailAllocation&) = delete;
};

}  // namespace gyre::test
