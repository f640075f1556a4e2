// The primitives that the compiler's vector types give every native set. The set defines kVectorBytes.

using Floats = float __attribute__((vector_size(kVectorBytes)));
using Doubles = double __attribute__((vector_size(kVectorBytes)));
using Words = std::uint32_t __attribute__((vector_size(kVectorBytes)));
using Ints = std::int32_t __attribute__((vector_size(kVectorBytes)));
using Shorts = std::uint16_t __attribute__((vector_size(kVectorBytes / 2)));
using DotSums = Ints;

template <class To>
GYRE_INLINE To load_bytes(const void* from) {
  To vector;
  std::memcpy(&vector, from, sizeof(vector));
  return vector;
}

GYRE_INLINE Floats load(const float* from) { return load_bytes<Floats>(from); }
GYRE_INLINE Doubles load(const double* from) { return load_bytes<Doubles>(from); }
GYRE_INLINE Words load(const std::uint32_t* from) { return load_bytes<Words>(from); }
GYRE_INLINE void store(float* to, Floats x) { std::memcpy(to, &x, sizeof(x)); }
GYRE_INLINE void store(double* to, Doubles x) { std::memcpy(to, &x, sizeof(x)); }
GYRE_INLINE void store(std::uint32_t* to, Words x) { std::memcpy(to, &x, sizeof(x)); }
GYRE_INLINE void store(std::uint16_t* to, Words x) {
  const Shorts low = __builtin_convertvector(x, Shorts);
  std::memcpy(to, &low, sizeof(low));
}

GYRE_INLINE Floats broadcast(float x) { return x - Floats{}; }
GYRE_INLINE Doubles broadcast(double x) { return x - Doubles{}; }
GYRE_INLINE Words broadcast(std::uint32_t x) { return x - Words{}; }

GYRE_INLINE Floats as_floats(Words x) { return reinterpret_cast<Floats>(x); }
GYRE_INLINE Words as_words(Floats x) { return reinterpret_cast<Words>(x); }
GYRE_INLINE Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }
GYRE_INLINE Floats to_floats(Words x) { return to_floats(reinterpret_cast<Ints>(x)); }

GYRE_INLINE DotSums start_dot(std::int32_t offset) { return offset - Ints{}; }

/// Picks lanes from a and b, numbered as if b followed a.
template <int... Lanes, class V>
GYRE_INLINE V shuffle(V a, V b) {
  return __builtin_shufflevector(a, b, Lanes...);
}

template <class V>
GYRE_INLINE V select_less(V a, V b, V then, V otherwise) {
  return a < b ? then : otherwise;
}

/// x * 2^whole. Adding 2^mantissa_bits moves the biased exponent into the lowest bits.
template <class V>
GYRE_INLINE V scale_by_power_of_two(V x, V whole) {
  using Limits = std::numeric_limits<std::remove_cvref_t<decltype(x[0])>>;
  const V biased = whole + (1 / Limits::epsilon() + (Limits::max_exponent - 1));
  return x * reinterpret_cast<V>(reinterpret_cast<decltype(x < whole)>(biased) << (Limits::digits - 1));
}
