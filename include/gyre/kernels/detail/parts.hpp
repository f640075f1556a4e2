#pragma once

#include <algorithm>

#include "gyre/core/types.hpp"

namespace gyre::detail {

/// For a loop whose items are numbered through several tasks: calls `body(task, first, last)` with each
/// task's part of the items [begin, end), numbered from its own first.
template <class Tasks, class Count, class Body>
void for_each_part(const Tasks& tasks, const Count& count_of, Index begin, Index end, const Body& body) {
  for (auto task = tasks.begin(); end > 0; ++task) {
    const Index count = count_of(*task);
    if (count > 0 && begin < count) body(*task, (std::max)(begin, Index{0}), (std::min)(end, count));
    begin -= count;
    end -= count;
  }
}

}  // namespace gyre::detail
