#pragma once

#include "gyre/simd/prelude.hpp"

#ifndef GYRE_X86
// The portable set for any compiler and CPU: Eigen's fixed-size arrays, at the host's own vector width.
namespace gyre::detail::portable {

inline constexpr int kVectorBytes = 32;
inline constexpr int kSumRegisters = 4;  // each is two 16-byte registers
inline constexpr int kByteTileRows = 2;
inline constexpr bool kPairsSaturate = false;
inline constexpr int kByteBias = 128;

/// Wraps an array so that operators give values, not expression templates.
template <class T>
struct Lanes {
  static constexpr int kCount = kVectorBytes / sizeof(T);
  Eigen::Array<T, kCount, 1, Eigen::DontAlign> array;

  T operator[](Index lane) const { return array.data()[lane]; }

  template <class Function>
  GYRE_INLINE static Lanes from(const Function& of_lane) {
    Lanes result;
    for (int lane = 0; lane < kCount; ++lane) result.array.data()[lane] = static_cast<T>(of_lane(lane));
    return result;
  }
};

using Floats = Lanes<float>;
using Words = Lanes<std::uint32_t>;
using DotSums = Floats;  // exact for bytes, whose sum over a group stays below 2^24

template <class T>
GYRE_INLINE Lanes<T> operator+(const Lanes<T>& a, const Lanes<T>& b) {
  return {a.array + b.array};
}
template <class T>
GYRE_INLINE Lanes<T> operator-(const Lanes<T>& a, const Lanes<T>& b) {
  return {a.array - b.array};
}
template <class T>
GYRE_INLINE Lanes<T> operator*(const Lanes<T>& a, const Lanes<T>& b) {
  return {a.array * b.array};
}
template <class T>
GYRE_INLINE Lanes<T> operator/(const Lanes<T>& a, const Lanes<T>& b) {
  return {a.array / b.array};
}

// Eigen 3.4 does not vectorise unsigned integers, but compilers do these loops.
inline Words operator+(const Words& a, const Words& b) {
  return Words::from([&](int i) { return a[i] + b[i]; });
}
inline Words operator-(const Words& a, const Words& b) {
  return Words::from([&](int i) { return a[i] - b[i]; });
}
inline Words operator*(const Words& a, const Words& b) {
  return Words::from([&](int i) { return a[i] * b[i]; });
}
inline Words operator&(const Words& a, std::uint32_t mask) {
  return Words::from([&](int i) { return a[i] & mask; });
}
inline Words operator<<(const Words& a, int bits) {
  return Words::from([&](int i) { return a[i] << bits; });
}
inline Words operator>>(const Words& a, int bits) {
  return Words::from([&](int i) { return a[i] >> bits; });
}

template <class T>
GYRE_INLINE Lanes<T> load(const T* from) {
  Lanes<T> x;
  std::memcpy(x.array.data(), from, kVectorBytes);
  return x;
}
template <class T>
GYRE_INLINE void store(T* to, const Lanes<T>& x) {
  std::memcpy(to, x.array.data(), kVectorBytes);
}
template <class T>
GYRE_INLINE Lanes<T> broadcast(T x) {
  return Lanes<T>::from([x](int) { return x; });
}

template <class T>
GYRE_INLINE Lanes<T> fma(const Lanes<T>& a, const Lanes<T>& b, const Lanes<T>& c) {
#ifdef FP_FAST_FMA  // left to itself, GCC would fuse in some loops and not in others
  return Lanes<T>::from([&](int i) { return std::fma(a[i], b[i], c[i]); });
#else
  return {a.array * b.array + c.array};
#endif
}
template <class T>
GYRE_INLINE Lanes<T> maximum(const Lanes<T>& a, const Lanes<T>& b) {
  return {a.array.cwiseMax(b.array)};
}
template <class T>
GYRE_INLINE Lanes<T> minimum(const Lanes<T>& a, const Lanes<T>& b) {
  return {a.array.cwiseMin(b.array)};
}
template <class T>
GYRE_NOINLINE Lanes<T> nearest(const Lanes<T>& x) {
  return {x.array.rint()};
}
template <class T>
GYRE_NOINLINE Lanes<T> scale_by_power_of_two(const Lanes<T>& x, const Lanes<T>& whole) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  using Limits = std::numeric_limits<T>;
  const Lanes<T> biased = whole + broadcast(1 / Limits::epsilon() + (Limits::max_exponent - 1));
  return x * Lanes<T>::from([&](int i) {
           return std::bit_cast<T>(std::bit_cast<Bits>(biased[i]) << (Limits::digits - 1));
         });
}
template <class T>
GYRE_NOINLINE Lanes<T> select_less(const Lanes<T>& a, const Lanes<T>& b, const Lanes<T>& then,
                                   const Lanes<T>& otherwise) {
  return Lanes<T>::from([&](int i) { return a[i] < b[i] ? then[i] : otherwise[i]; });
}
template <int... Picks, class T>
GYRE_NOINLINE Lanes<T> shuffle(const Lanes<T>& a, const Lanes<T>& b) {
  const T picked[] = {(Picks < Lanes<T>::kCount ? a : b)[Picks % Lanes<T>::kCount]...};
  return load(picked);
}

inline Floats as_floats(const Words& x) {
  return Floats::from([&](int i) { return std::bit_cast<float>(x[i]); });
}
inline Words as_words(const Floats& x) {
  return Words::from([&](int i) { return std::bit_cast<std::uint32_t>(x[i]); });
}
inline Floats to_floats(const Words& x) {
  return Floats::from([&](int i) { return static_cast<std::int32_t>(x[i]); });
}
/// Adding 1.5 * 2^23 leaves the rounded integer in the lowest bits. A cast of NaN would be undefined.
inline Words round_to_words(const Floats& x) {
  return Words::from([&](int i) { return std::bit_cast<std::uint32_t>(x[i] + 0x1.8P23F) - 0x4B40'0000U; });
}

inline Words load(const std::uint16_t* from) {
  std::uint16_t shorts[Words::kCount];
  std::memcpy(shorts, from, sizeof(shorts));
  return Words::from([&](int i) { return shorts[i]; });
}
inline Floats load(const Eigen::half* from) {
  return Floats::from([&](int i) { return from[i]; });
}
inline void store(Eigen::half* to, const Floats& x) {
  for (int i = 0; i < Floats::kCount; ++i) to[i] = Eigen::half(x[i]);
}
template <std::integral Narrow>
  requires(sizeof(Narrow) < 4)
void store(Narrow* to, const Words& x) {
  Narrow narrow[Words::kCount];
  for (int i = 0; i < Words::kCount; ++i) narrow[i] = static_cast<Narrow>(x[i]);
  std::memcpy(to, narrow, sizeof(narrow));
}

inline Floats to_floats(const DotSums& sums) { return sums; }
inline DotSums start_dot(std::int32_t offset) {
  return DotSums::from([&](int) { return offset; });
}

/// Adds, to each lane, the products of the Parts in its word of weights and in the word of inputs.
template <class Part, int Bias>
GYRE_INLINE DotSums dot_parts(DotSums sums, const Words& weights, const Words& inputs) {
  constexpr int kBits = 8 * sizeof(Part);
  GYRE_UNROLL
  for (int shift = 0; shift < 32; shift += kBits) {
    const Floats part = Floats::from([&](int i) {
      return static_cast<std::int32_t>((weights[i] >> shift ^ Bias) << (32 - kBits)) >> (32 - kBits);
    });
    sums = fma(part, broadcast<float>(static_cast<Part>(inputs[0] >> shift)), sums);
  }
  return sums;
}
GYRE_INLINE DotSums dot_bytes(const DotSums& sums, const Words& weights, const Words& inputs) {
  return dot_parts<std::int8_t, kByteBias>(sums, weights, inputs);
}
GYRE_INLINE DotSums dot_shorts(const DotSums& sums, const Words& weights, const Words& inputs) {
  return dot_parts<std::int16_t, 0>(sums, weights, inputs);
}

#include "gyre/simd/loops/all.inl"

}  // namespace gyre::detail::portable
#endif
