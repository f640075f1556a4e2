// AVX-512 with VNNI and BF16, which `amx` builds on.

#include "gyre/simd/sets/avx512_vnni_primitives.inl"

/// Adds, to each lane, the products of the two bfloat16 in its word of weights and in the word of inputs.
GYRE_INLINE Floats dot_halves(Floats sums, Words weights, Words inputs) {
  return _mm512_dpbf16_ps(sums, __m512bh(weights), __m512bh(inputs));
}
