#pragma once

#include <span>

#include "gyre/core/error.hpp"
#include "gyre/core/workspace.hpp"

namespace gyre {

/// Consecutive rows of a batch that continue one sequence, and what a layer has cached of that sequence.
template <class Cache>
struct Run {
  Cache* cache;
  Index rows;
};

/// The rows of a batch, run after run. A cache appears once.
template <class Cache>
using Runs = std::span<const Run<Cache>>;

/// Throws an Error unless the runs have caches, and `rows` rows in all.
template <class Cache>
void validate(Runs<Cache> runs, Index rows) {
  Index covered = 0;
  for (const Run<Cache>& run : runs) {
    require(run.cache != nullptr, "a run has no cache");
    require_in_range(run.rows, 0, rows - covered, "the length of a run");
    covered += run.rows;
  }
  require(covered == rows, "the runs cover {} of {} rows", covered, rows);
}

/// The position of each of `rows` rows in its own sequence, before the caches take them in.
template <class Cache>
std::span<const Index> positions_of(Runs<Cache> runs, Index rows, Scratch& scratch) {
  validate(runs, rows);
  const std::span positions = scratch.array<Index>(rows);
  auto next = positions.begin();
  for (const auto& [cache, count] : runs) {
    for (Index row = 0; row < count; ++row) *next++ = cache->length() + row;
  }
  return positions;
}

}  // namespace gyre
