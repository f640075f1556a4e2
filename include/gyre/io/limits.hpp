#pragma once

#include <limits>

#include "gyre/core/error.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

/// Limits of a checkpoint's files, far above real models. They bound what a damaged file can cost.
inline constexpr Index kMaxHeaderBytes = Index{16} << 20;  // also a shard index, a pickle or a zip directory
inline constexpr Index kMaxConfigBytes = Index{1} << 20;
inline constexpr Index kMaxConfigKeys = 5'000;  // at its top level
inline constexpr Index kMaxJsonValues = 620'000;
inline constexpr Index kMaxPickleValues = 1'200'000;
inline constexpr Index kMaxNesting = 32;
inline constexpr Index kMaxTensors = 50'000;
inline constexpr Index kMaxDimensions = 8;
inline constexpr Index kMaxNameBytes = 256;
inline constexpr Index kMaxNameParts = 16;  // between dots
inline constexpr Index kMaxShards = 500;
inline constexpr Index kMaxExpansion = 64;  // the weights' size over the files'; views can repeat bytes

namespace detail {

/// Bounds every size and offset read from a file, so that a few of them can be added without overflow.
inline constexpr Index kMaxFileSize = (std::numeric_limits<Index>::max)() / 4;

inline Index checked_size(Index size) {
  require(size >= 0 && size <= kMaxFileSize, "a size or offset of {} is out of range", size);
  return size;
}

inline Index checked_product(Index left, Index right) {
  require(checked_size(right) == 0 || checked_size(left) <= kMaxFileSize / right,
          "a size of {} times {} is out of range", left, right);
  return left * right;
}

}  // namespace detail
}  // namespace gyre
