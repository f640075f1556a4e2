#pragma once

#include "gyre/core/types.hpp"
#include "gyre/simd/targets.hpp"

namespace gyre::detail {

inline constexpr Index kMostStreams = 4;

/// Most CPUs need several streams of reads to keep their memory busy. Zen 5 needs one, and four cost it a
/// quarter of its read rate.
inline Index best_stream_count() {
#ifdef GYRE_X86
  __builtin_cpu_init();
  // AMD has this since Zen 5. Clang does not find "znver5" in what GCC's runtime reports.
  if (__builtin_cpu_is("amd") && __builtin_cpu_supports("avx512vp2intersect")) return 1;
#endif
  return kMostStreams;
}

/// How many panels a single row reads side by side. It changes no bit of a result.
inline Index& stream_count() {
  static Index count = best_stream_count();
  return count;
}

}  // namespace gyre::detail
