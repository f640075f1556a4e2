#pragma once

// AVX-512 and AMX for a machine with only AVX2. Include it ahead of everything, with -include and -mavx2
// -mfma -mf16c.

#define GYRE_EMULATE_AVX512

// The compiler's own declarations come first, so that SIMDe's macros replace only their uses.
#include <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include <cmath>
#include <cstdint>
#include <cstring>

#include "emulated_amx.hpp"

// What SIMDe 0.7.4 lacks, lane by lane.
namespace gyre::test::emulated {

using Words = std::uint32_t __attribute__((vector_size(64)));
using Shorts = std::uint16_t __attribute__((vector_size(32)));
using Bytes = std::uint8_t __attribute__((vector_size(16)));

inline constexpr unsigned kAll = 0xFFFF;

/// Lane i of the result is `lane(i)` where the mask has bit i, else 0.
template <class Vector, class Lane>
Vector masked(unsigned mask, const Lane& lane) {
  Vector result = {};
  for (int i = 0; i < 16; ++i) {
    if ((mask >> i & 1U) != 0) result[i] = lane(i);
  }
  return result;
}

inline __m512 maskz_loadu_ps(unsigned mask, const float* from) {
  return masked<__m512>(mask, [&](int i) {
    float lane = 0;
    std::memcpy(&lane, from + i, sizeof(lane));  // these may be the halves of doubles
    return lane;
  });
}

inline void mask_storeu_ps(float* to, unsigned mask, __m512 x) {
  for (int i = 0; i < 16; ++i) {
    if ((mask >> i & 1U) != 0) std::memcpy(to + i, reinterpret_cast<const char*>(&x) + 4 * i, 4);
  }
}

inline __m512i cvtepu16_epi32(__m256i x) {
  return __m512i(masked<Words>(kAll, [&](int i) { return Shorts(x)[i]; }));
}

inline __m128i cvtepi32_epi8(__m512i x) {
  return __m128i(masked<Bytes>(kAll, [&](int i) { return static_cast<std::uint8_t>(Words(x)[i]); }));
}

inline __m512i cvtps_epi32(__m512 x) {
  return __m512i(masked<Words>(
      kAll, [&](int i) { return static_cast<std::uint32_t>(_mm_cvtss_si32(_mm_set_ss(x[i]))); }));
}

inline __m512 cvtph_ps(__m256i x) {
  return masked<__m512>(kAll, [&](int i) { return _cvtsh_ss(Shorts(x)[i]); });
}

template <int Rounding>
__m256i cvtps_ph(__m512 x) {
  return __m256i(masked<Shorts>(
      kAll, [&](int i) { return static_cast<std::uint16_t>(_mm_cvtps_ph(_mm_set1_ps(x[i]), Rounding)[0]); }));
}

inline __m512 dpbf16_ps(__m512 sums, __m512bh a, __m512bh b) {
  return masked<__m512>(kAll, [&](int i) {
    const float upper = std::fma(half_of(Words(a)[i], 1), half_of(Words(b)[i], 1), sums[i]);
    return std::fma(half_of(Words(a)[i], 0), half_of(Words(b)[i], 0), upper);
  });
}

}  // namespace gyre::test::emulated

// NOLINTBEGIN(readability-identifier-naming)
#undef _mm512_madd_epi16  // SIMDe 0.7.4 gives this alias the wrong parameters
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#undef _mm512_cvtps_ph
#define _mm512_cvtps_ph(x, rounding) gyre::test::emulated::cvtps_ph<rounding>(x)
#undef _mm512_dpbf16_ps
#define _mm512_dpbf16_ps gyre::test::emulated::dpbf16_ps
#define _mm512_cvtps_epi32 gyre::test::emulated::cvtps_epi32
#define _mm512_cvtph_ps gyre::test::emulated::cvtph_ps
#define _mm512_cvtepi32_epi8 gyre::test::emulated::cvtepi32_epi8
#define _mm512_cvtepu16_epi32 gyre::test::emulated::cvtepu16_epi32
#define _mm512_maskz_loadu_ps gyre::test::emulated::maskz_loadu_ps
#define _mm512_mask_storeu_ps gyre::test::emulated::mask_storeu_ps
// NOLINTEND(readability-identifier-naming)
