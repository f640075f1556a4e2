// The inner loops, written once. Each instruction set includes them in its own namespace, after its
// primitives, which docs/extending.md lists. No lambda here may take or return a vector: it would not
// inherit the set's target.

// clang-format off
#include "gyre/simd/loops/vectors.inl"
#include "gyre/simd/loops/math.inl"
#include "gyre/simd/loops/tiles.inl"
#include "gyre/simd/loops/streams.inl"
#include "gyre/simd/loops/stage.inl"
#include "gyre/simd/loops/rows.inl"
#include "gyre/simd/loops/quantize.inl"
#include "gyre/simd/loops/split.inl"
#include "gyre/simd/loops/q4.inl"
#include "gyre/simd/loops/q6.inl"
#include "gyre/simd/loops/pack.inl"
#include "gyre/simd/loops/pack_quantized.inl"
#include "gyre/simd/loops/unpack_quantized.inl"
#include "gyre/simd/loops/in_place.inl"
#include "gyre/simd/loops/product.inl"
#include "gyre/simd/loops/append.inl"
#include "gyre/simd/loops/online_softmax.inl"
#include "gyre/simd/loops/attend.inl"
#include "gyre/simd/loops/recurrent.inl"
#include "gyre/simd/loops/small.inl"
#include "gyre/simd/loops/backward.inl"
// clang-format on
