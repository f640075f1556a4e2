#pragma once

#include <new>

#include "support/allocations.hpp"
#include "support/catch.hpp"

namespace gyre::test {

/// Calls `trial(starved)` again and again. In the n-th trial, `starved(work)` runs `work` with its n-th
/// allocation failing, and says whether it threw. Ends when it does not, and returns how often it did.
template <class Trial>
std::ptrdiff_t fail_each_allocation(const Trial& trial) {
  for (std::ptrdiff_t nth = 1;; ++nth) {
    CAPTURE(nth);
    bool threw = false;
    trial([&](const auto& work) {
      try {
        const FailAllocation guard(nth);
        work();
      } catch (const std::bad_alloc&) {
        threw = true;
      }
      return threw;
    });
    if (!threw) return nth - 1;
  }
}

}  // namespace gyre::test
