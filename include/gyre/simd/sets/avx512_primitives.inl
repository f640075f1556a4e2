// What AVX-512 has with or without VNNI.

inline constexpr int kVectorBytes = 64;
inline constexpr int kSumRegisters = 24;
inline constexpr int kByteTileRows = 6;
inline constexpr int kByteBias = 0;

#include "gyre/simd/sets/native_vectors.inl"

GYRE_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
GYRE_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) { return _mm512_fmadd_pd(a, b, c); }
GYRE_INLINE Floats maximum(Floats a, Floats b) { return _mm512_max_ps(b, a); }
GYRE_INLINE Doubles maximum(Doubles a, Doubles b) { return _mm512_max_pd(b, a); }
GYRE_INLINE Floats minimum(Floats a, Floats b) { return _mm512_min_ps(b, a); }
GYRE_INLINE Doubles minimum(Doubles a, Doubles b) { return _mm512_min_pd(b, a); }
GYRE_INLINE Floats nearest(Floats x) { return _mm512_roundscale_ps(x, _MM_FROUND_NO_EXC); }
GYRE_INLINE Doubles nearest(Doubles x) { return _mm512_roundscale_pd(x, _MM_FROUND_NO_EXC); }
GYRE_INLINE Words round_to_words(Floats x) { return Words(_mm512_cvtps_epi32(x)); }
GYRE_INLINE Floats scale_by_power_of_two(Floats x, Floats whole) { return _mm512_scalef_ps(x, whole); }

GYRE_INLINE std::uint16_t first_lanes(Index count) { return static_cast<std::uint16_t>((1U << count) - 1); }
GYRE_INLINE Floats load_first(const float* from, Index count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
GYRE_INLINE void store_first(float* to, Floats x, Index count) {
  _mm512_mask_storeu_ps(to, first_lanes(count), x);
}

GYRE_INLINE Doubles load_first(const double* from, Index count) {
  return Doubles(load_first(reinterpret_cast<const float*>(from), 2 * count));
}
GYRE_INLINE void store_first(double* to, Doubles x, Index count) {
  store_first(reinterpret_cast<float*>(to), Floats(x), 2 * count);
}

GYRE_INLINE Words load(const std::uint16_t* from) {
  return Words(_mm512_cvtepu16_epi32(load_bytes<__m256i>(from)));
}
GYRE_INLINE Floats load(const Eigen::half* from) { return _mm512_cvtph_ps(load_bytes<__m256i>(from)); }
GYRE_INLINE void store(Eigen::half* to, Floats x) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm512_cvtps_ph(x, _MM_FROUND_NO_EXC));
}
GYRE_INLINE void store(std::int8_t* to, Words x) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtepi32_epi8(__m512i(x)));
}
