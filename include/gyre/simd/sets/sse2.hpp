#pragma once

#include "gyre/simd/prelude.hpp"

#ifdef GYRE_X86
#include <emmintrin.h>

// The portable set of x86-64, where every CPU has SSE2. Beside Eigen's arrays it compiles sooner, and has
// integer products.
namespace gyre::detail::portable {

inline constexpr int kVectorBytes = 16;
inline constexpr int kSumRegisters = 8;
inline constexpr int kByteTileRows = 2;
inline constexpr bool kPairsSaturate = false;
inline constexpr int kByteBias = 0;

#include "gyre/simd/sets/native_vectors.inl"

/// Hides where x came from, so that no host flag fuses or regroups the steps before and after.
template <class V>
GYRE_INLINE V opaque(V x) {
  asm("" : "+x"(x));
  return x;
}

GYRE_INLINE Floats fma(Floats a, Floats b, Floats c) { return opaque(a * b) + c; }
GYRE_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) { return opaque(a * b) + c; }
GYRE_INLINE Floats maximum(Floats a, Floats b) { return _mm_max_ps(b, a); }
GYRE_INLINE Doubles maximum(Doubles a, Doubles b) { return _mm_max_pd(b, a); }
GYRE_INLINE Floats minimum(Floats a, Floats b) { return _mm_min_ps(b, a); }
GYRE_INLINE Doubles minimum(Doubles a, Doubles b) { return _mm_min_pd(b, a); }
GYRE_INLINE Words round_to_words(Floats x) { return Words(_mm_cvtps_epi32(x)); }

/// From 2^23 on a float is whole already, and may not fit in a word.
GYRE_INLINE Floats nearest(Floats x) { return x * x < 0x1P46F ? to_floats(round_to_words(x)) : x; }

/// Adding 1.5 * 2^52 leaves no room for a fraction.
GYRE_INLINE Doubles nearest(Doubles x) { return opaque(opaque(opaque(x) + 0x1.8P52) - 0x1.8P52); }

GYRE_INLINE Words load(const std::uint16_t* from) {
  return Words(_mm_unpacklo_epi16(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from)), __m128i{}));
}

/// Moves the exponent's bias from 15 to 127, and an infinite exponent to the top.
GYRE_INLINE Floats load(const Eigen::half* from) {
  const Words halves = load(reinterpret_cast<const std::uint16_t*>(from));
  const Ints size = Ints(halves & 0x7FFFU);
  const Ints normal = (size << 13) + (112 << 23) + ((size >= 0x7C00) & (112 << 23));
  const Floats value = size < 0x400 ? to_floats(size) * 0x1P-24F : Floats(normal);
  return as_floats(as_words(value) | (halves >> 15 << 31));
}
inline void store(Eigen::half* to, Floats x) {
  for (int lane = 0; lane < 4; ++lane) to[lane] = Eigen::half(x[lane]);
}
GYRE_INLINE void store(std::int8_t* to, Words x) {
  const __m128i shorts = _mm_packs_epi32(__m128i(x), __m128i(x));
  const __m128i bytes = _mm_packs_epi16(shorts, shorts);
  std::memcpy(to, &bytes, 4);
}

GYRE_INLINE DotSums dot_shorts(DotSums sums, Words weights, Words inputs) {
  return sums + Ints(_mm_madd_epi16(__m128i(weights), __m128i(inputs)));
}
/// The even bytes and then the odd, each widened to 16 bits.
GYRE_INLINE DotSums dot_bytes(DotSums sums, Words weights, Words inputs) {
  sums = dot_shorts(sums, weights & 0x00FF'00FFU, Words(_mm_srai_epi16(__m128i(inputs << 8), 8)));
  return dot_shorts(sums, Words(_mm_srli_epi16(__m128i(weights), 8)),
                    Words(_mm_srai_epi16(__m128i(inputs), 8)));
}

#include "gyre/simd/loops/all.inl"

}  // namespace gyre::detail::portable
#endif
