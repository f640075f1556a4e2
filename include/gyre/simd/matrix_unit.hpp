#pragma once

#include "gyre/simd/targets.hpp"

#if defined(GYRE_X86) && defined(__linux__)
#include <sys/syscall.h>
#include <unistd.h>
#endif

// Linux lets a process use the matrix registers only after a request. From then on every signal frame has
// room for their 8 KB, so it refuses while a thread has a signal stack too small for that.

namespace gyre::detail {

#if defined(GYRE_X86) && defined(__linux__)
inline constexpr bool kHasMatrixUnitRequest = true;

inline bool request_matrix_unit() {
  constexpr long kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr long kTileData = 18;               // XFEATURE_XTILEDATA
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#else
inline constexpr bool kHasMatrixUnitRequest = false;

inline bool request_matrix_unit() { return false; }
#endif

}  // namespace gyre::detail
