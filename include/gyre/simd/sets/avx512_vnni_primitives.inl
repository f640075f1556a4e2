// AVX-512 with VNNI, which the later sets build on.

#include "gyre/simd/sets/avx512_primitives.inl"

inline constexpr bool kPairsSaturate = false;

GYRE_INLINE DotSums dot_bytes(DotSums sums, Words weights, Words inputs) {
  return Ints(_mm512_dpbusd_epi32(__m512i(sums), __m512i(weights), __m512i(inputs)));
}
GYRE_INLINE DotSums dot_shorts(DotSums sums, Words weights, Words inputs) {
  return Ints(_mm512_dpwssd_epi32(__m512i(sums), __m512i(weights), __m512i(inputs)));
}
