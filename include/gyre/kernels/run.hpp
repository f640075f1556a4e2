#pragma once

#include <algorithm>
#include <ranges>
#include <span>

#include "gyre/core/error.hpp"
#include "gyre/core/format.hpp"
#include "gyre/core/workspace.hpp"

namespace gyre {

/// How a sequence's cache is made.
struct CacheOptions {
  CacheFormat format = CacheFormat::full;
  Index capacity = 0;  // positions to reserve, in copies too
};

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

/// Throws an Error unless sequences of these lengths have `rows` rows in all.
inline void validate_lengths(std::span<const Index> lengths, Index rows) {
  Index covered = 0;
  for (const Index length : lengths) {
    require_in_range(length, 0, rows - covered, "the length of a sequence");
    covered += length;
  }
  require(covered == rows, "the sequences cover {} of {} rows", covered, rows);
}

/// The position of each of `rows` rows, which are whole sequences of these lengths.
inline std::span<const Index> positions_of(std::span<const Index> lengths, Index rows, Scratch& scratch) {
  validate_lengths(lengths, rows);
  const std::span positions = scratch.array<Index>(rows);
  auto next = positions.begin();
  for (const Index length : lengths) next = std::ranges::copy(std::views::iota(Index{0}, length), next).out;
  return positions;
}

}  // namespace gyre
