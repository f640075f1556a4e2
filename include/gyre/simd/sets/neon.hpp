#pragma once

#include "gyre/simd/prelude.hpp"

#ifdef GYRE_NEON
#include <arm_neon.h>

GYRE_BEGIN_TARGET("+dotprod")
namespace gyre::detail::neon {

inline constexpr int kVectorBytes = 16;
inline constexpr int kSumRegisters = 24;
inline constexpr int kByteTileRows = 6;
inline constexpr bool kPairsSaturate = false;
inline constexpr int kByteBias = 128;  // sdot multiplies signed bytes

#include "gyre/simd/sets/native_vectors.inl"

GYRE_INLINE Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
GYRE_INLINE Doubles fma(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }
GYRE_INLINE Floats maximum(Floats a, Floats b) { return vmaxq_f32(a, b); }
GYRE_INLINE Doubles maximum(Doubles a, Doubles b) { return vmaxq_f64(a, b); }
GYRE_INLINE Floats minimum(Floats a, Floats b) { return vminq_f32(a, b); }
GYRE_INLINE Doubles minimum(Doubles a, Doubles b) { return vminq_f64(a, b); }
GYRE_INLINE Floats nearest(Floats x) { return vrndnq_f32(x); }
GYRE_INLINE Doubles nearest(Doubles x) { return vrndnq_f64(x); }
GYRE_INLINE Words round_to_words(Floats x) { return Words(vcvtnq_s32_f32(x)); }

GYRE_INLINE Words load(const std::uint16_t* from) { return vmovl_u16(load_bytes<uint16x4_t>(from)); }
GYRE_INLINE Floats load(const Eigen::half* from) { return vcvt_f32_f16(load_bytes<float16x4_t>(from)); }
GYRE_INLINE void store(Eigen::half* to, Floats x) {
  const float16x4_t halves = vcvt_f16_f32(x);
  std::memcpy(static_cast<void*>(to), &halves, sizeof(halves));
}
GYRE_INLINE void store(std::int8_t* to, Words x) {
  const uint8x8_t bytes = vmovn_u16(vcombine_u16(vmovn_u32(x), vdup_n_u16(0)));
  std::memcpy(to, &bytes, 4);
}

GYRE_INLINE DotSums dot_bytes(DotSums sums, Words weights, Words inputs) {
  return vdotq_s32(sums, vreinterpretq_s8_u32(weights ^ 0x8080'8080U), vreinterpretq_s8_u32(inputs));
}
GYRE_INLINE DotSums dot_shorts(DotSums sums, Words weights, Words inputs) {
  const int16x8_t pair = vreinterpretq_s16_u32(inputs);
  sums = vmlal_laneq_s16(sums, vreinterpret_s16_u16(vmovn_u32(weights)), pair, 0);
  return vmlal_laneq_s16(sums, vreinterpret_s16_u16(vshrn_n_u32(weights, 16)), pair, 1);
}

#include "gyre/simd/loops/all.inl"

}  // namespace gyre::detail::neon
GYRE_END_TARGET
#endif
