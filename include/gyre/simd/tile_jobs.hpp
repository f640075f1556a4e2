#pragma once

#include <Eigen/Core>
#include <cstdint>

#include "gyre/core/panels.hpp"
#include "gyre/simd/targets.hpp"

// What the register tiles are given: sums[rows, width] of x[rows, depth] * weights[depth, width].

namespace gyre::detail {

/// The weights of some tiles, and where their sums go.
template <class Stored, class Scalar>
struct TileOperands {
  const Stored* weights;
  Index weight_stride;
  Index depth;
  Scalar* sums;
  Index sum_stride;
  bool fresh;  // the sums start from zero, not from what is there
};

/// What the sums that go to `out` start from, up to a panel wide.
template <class Stored, class Scalar>
GYRE_INLINE const Scalar* earlier_sums(const TileOperands<Stored, Scalar>& tiles, const Scalar* out) {
  alignas(64) static constexpr Scalar kZeros[kPanelWidth] = {};
  return tiles.fresh ? kZeros : out;
}

template <class Stored, class Scalar>
struct FloatTiles : TileOperands<Stored, Scalar> {
  const Scalar* const* x;  // a pointer to each row
  Index first_input;       // where in those rows depth starts
};

/// One group of quantized inputs and weights: four bytes in each word.
struct ByteTiles : TileOperands<std::uint32_t, float> {
  const InputGroup* const* x;
  Index group;
  const Eigen::bfloat16* scales;  // [width]
};

/// The same of q4, its codes unpacked to bytes. A block is 16 rows of those, a row for the step of each of
/// its two grids, held twice in each word, and a row for their two first values. Depth counts blocks.
struct CodeTiles : ByteTiles {
  static constexpr Index kSteps = 16;
  static constexpr Index kFirsts = 18;
  static constexpr Index kBlockWords = 19 * kPanelWidth;
};

/// Two 16-bit integers in each word. Always fresh.
struct ShortTiles : TileOperands<std::uint32_t, float> {
  const std::int16_t* const* x;
  const float* scales;  // [width], or null
};

/// A tile's size, and its loop.
template <class Tiles>
struct TileShape {
  Index rows;
  Index width;
  void (*multiply)(const Tiles& tiles, Index row, Index rows, Index column, std::uintptr_t ahead,
                   Index advance);
};

/// The sums of a job's rows for outputs [first_output, first_output + width), as [rows][width].
template <class Scalar>
struct Sums {
  Scalar* data;
  Index rows;
  Index first_output;
  Index width;
  const Scalar* out = nullptr;  // where they will go, if anywhere
  Index out_stride = 0;
};

/// The inputs of a panel that fill 16 KB.
template <class Scalar>
inline constexpr Index kChunkDepth = 256 / Index{sizeof(Scalar)};

/// Memory to prefetch, a little at each step of each tile, while the tiles work on what came before it.
struct Prefetch {
  std::uintptr_t address = 0;
  Index bytes = 0;
  std::uintptr_t out = 0;  // if not 0, the panel's place in the first row that the sums will be written to
  Index out_stride = 0;    // bytes
};

/// How many bytes ahead a stream that is read just once is prefetched.
inline constexpr std::uintptr_t kLead = 4096;

/// What follows the `bytes` at `current`, which `rows` rows are about to meet. Few rows are through them so
/// soon that a short lead does.
inline Prefetch after(const void* current, Index bytes, Index rows) {
  return {reinterpret_cast<std::uintptr_t>(current) + (rows > 6 ? to_size(bytes) : kLead), bytes};
}

/// Asks for the cache lines of some bytes ahead of their use. Any address will do.
template <int Bytes>
GYRE_INLINE void prefetch([[maybe_unused]] std::uintptr_t address) {
#ifdef __GNUC__
  GYRE_UNROLL
  for (int line = 0; line < Bytes; line += 64) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(address + to_size(line)), 0, 2);
  }
#endif
}

}  // namespace gyre::detail
