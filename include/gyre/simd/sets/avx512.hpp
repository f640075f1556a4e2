#pragma once

#include "gyre/simd/prelude.hpp"

#ifdef GYRE_X86
#include <immintrin.h>

#ifdef GYRE_EMULATE_AVX512  // for tests: the host supplies the intrinsics, built from AVX2
#define GYRE_BEGIN_AVX512(more) GYRE_BEGIN_TARGET("avx2,fma,f16c")
#else
#define GYRE_BEGIN_AVX512(more) GYRE_BEGIN_TARGET("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl" more)
#endif

GYRE_BEGIN_AVX512("")
namespace gyre::detail::avx512 {

#include "gyre/simd/sets/avx512_primitives.inl"

inline constexpr bool kPairsSaturate = true;

GYRE_INLINE DotSums dot_bytes(DotSums sums, Words weights, Words inputs) {
  const __m512i pairs = _mm512_maddubs_epi16(__m512i(weights), __m512i(inputs));
  return sums + Ints(_mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
}
GYRE_INLINE DotSums dot_shorts(DotSums sums, Words weights, Words inputs) {
  return sums + Ints(_mm512_madd_epi16(__m512i(weights), __m512i(inputs)));
}

#include "gyre/simd/loops/all.inl"

}  // namespace gyre::detail::avx512
GYRE_END_TARGET

GYRE_BEGIN_AVX512(",avx512vnni")
namespace gyre::detail::avx512_vnni {

#include "gyre/simd/sets/avx512_vnni_primitives.inl"

// The loops come second.
#include "gyre/simd/loops/all.inl"

}  // namespace gyre::detail::avx512_vnni
GYRE_END_TARGET

GYRE_BEGIN_AVX512(",avx512vnni,avx512bf16")
namespace gyre::detail::avx512_bf16 {

#include "gyre/simd/sets/avx512_bf16_primitives.inl"

// The loops come second.
#include "gyre/simd/loops/all.inl"

}  // namespace gyre::detail::avx512_bf16
GYRE_END_TARGET
#endif
