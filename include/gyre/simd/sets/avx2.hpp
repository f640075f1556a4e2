#pragma once

#include "gyre/simd/prelude.hpp"

#ifdef GYRE_X86
#include <immintrin.h>

GYRE_BEGIN_TARGET("avx2,fma,f16c")
namespace gyre::detail::avx2 {

inline constexpr int kVectorBytes = 32;
inline constexpr int kSumRegisters = 12;
inline constexpr int kByteTileRows = 4;  // a byte product needs two registers of its own
inline constexpr bool kPairsSaturate = true;
inline constexpr int kByteBias = 0;

#include "gyre/simd/sets/native_vectors.inl"

GYRE_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
GYRE_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }
GYRE_INLINE Floats maximum(Floats a, Floats b) { return _mm256_max_ps(b, a); }
GYRE_INLINE Doubles maximum(Doubles a, Doubles b) { return _mm256_max_pd(b, a); }
GYRE_INLINE Floats minimum(Floats a, Floats b) { return _mm256_min_ps(b, a); }
GYRE_INLINE Doubles minimum(Doubles a, Doubles b) { return _mm256_min_pd(b, a); }
GYRE_INLINE Floats nearest(Floats x) { return _mm256_round_ps(x, _MM_FROUND_NO_EXC); }
GYRE_INLINE Doubles nearest(Doubles x) { return _mm256_round_pd(x, _MM_FROUND_NO_EXC); }

GYRE_INLINE Words round_to_words(Floats x) { return Words(_mm256_cvtps_epi32(x)); }

GYRE_INLINE __m256i first_lanes(Index count) {
  return __m256i(Ints{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<int>(count));
}
GYRE_INLINE Floats load_first(const float* from, Index count) {
  return _mm256_maskload_ps(from, first_lanes(count));
}

/// In pieces, since a masked store is slow on AMD's CPUs.
inline void store_first(float* to, Floats x, Index count) {
  if (count >= 4) _mm_storeu_ps(to, _mm256_castps256_ps128(x));
  const __m128 rest = count >= 4 ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x);
  if ((count & 2) != 0) std::memcpy(to + (count & 4), &rest, 2 * sizeof(float));
  const __m128 last = (count & 2) != 0 ? _mm_movehl_ps(rest, rest) : rest;
  if ((count & 1) != 0) _mm_store_ss(to + count - 1, last);
}

GYRE_INLINE void store_first(double* to, Doubles x, Index count) {
  store_first(reinterpret_cast<float*>(to), Floats(x), 2 * count);
}
GYRE_INLINE Doubles load_first(const double* from, Index count) {
  return Doubles(load_first(reinterpret_cast<const float*>(from), 2 * count));
}

GYRE_INLINE Words load(const std::uint16_t* from) {
  return Words(_mm256_cvtepu16_epi32(load_bytes<__m128i>(from)));
}
GYRE_INLINE Floats load(const Eigen::half* from) { return _mm256_cvtph_ps(load_bytes<__m128i>(from)); }
GYRE_INLINE void store(Eigen::half* to, Floats x) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(x, _MM_FROUND_NO_EXC));
}
GYRE_INLINE void store(std::int8_t* to, Words x) {
  const __m128i shorts =
      _mm_packs_epi32(_mm256_castsi256_si128(__m256i(x)), _mm256_extracti128_si256(__m256i(x), 1));
  _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packs_epi16(shorts, shorts));
}

GYRE_INLINE DotSums dot_bytes(DotSums sums, Words weights, Words inputs) {
  const __m256i pairs = _mm256_maddubs_epi16(__m256i(weights), __m256i(inputs));
  return sums + Ints(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}
GYRE_INLINE DotSums dot_shorts(DotSums sums, Words weights, Words inputs) {
  return sums + Ints(_mm256_madd_epi16(__m256i(weights), __m256i(inputs)));
}

/// Adds two byte products to each 16 bits of the sums.
GYRE_INLINE DotSums add_pairs(DotSums sums, Words weights, Words inputs) {
  sums = Ints(_mm256_add_epi16(__m256i(sums), _mm256_maddubs_epi16(__m256i(weights), __m256i(inputs))));
  asm("" : "+x"(sums));  // or compilers regroup a chain of these, and run out of registers
  return sums;
}

#include "gyre/simd/loops/all.inl"

}  // namespace gyre::detail::avx2
GYRE_END_TARGET
#endif
