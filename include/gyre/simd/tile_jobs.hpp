#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <vector>

#include "gyre/simd/jobs.hpp"
#include "gyre/simd/targets.hpp"

// What the register tiles are given: sums[rows, width] of x[rows, depth] * weights[depth, width].

namespace gyre::detail {

/// The weights of some tiles, and where their sums go.
template <class Stored, class Scalar>
struct TileOperands {
  static constexpr Index kPrefetchesInStep = 0;  // tiles with long steps prefetch as they go, this many times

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

/// Two bfloat16 weights in each word, which meet two floats.
struct PairTiles : FloatTiles<std::uint32_t, float> {
  Index inputs;  // if they are odd, the last word meets only one
};

/// The same weights, which meet bfloat16 terms.
struct TermTiles : TileOperands<std::uint32_t, float> {
  Rows<Eigen::bfloat16> x;
  Index terms;
};

/// One group of quantized inputs and weights: four bytes in each word.
struct ByteTiles : TileOperands<std::uint32_t, float> {
  Rows<InputGroup> x;
  const Eigen::bfloat16* scales;  // [width]
};

/// The same of q4, as it lies in a panel. Depth counts blocks.
struct NibbleTiles : ByteTiles {
  static constexpr Index kMostRows = 4;  // more repay unpacking the codes first
  static constexpr Index kPrefetchesInStep = 8;
  Index panel_width;
};

/// The same of q4, its codes unpacked to bytes. A block is 16 rows of those, a row for the step of each of
/// its two grids, and a row for their two first values.
struct CodeTiles : ByteTiles {
  static constexpr Index kSteps = 16;
  static constexpr Index kFirsts = 18;
  static constexpr Index kBlockWords = 19 * kPanelWidth;
  static constexpr Index kPrefetchesInStep = 8;
};

/// The same of q6, as it lies in a panel. A step is three rows of words, which hold 16 inputs.
struct SixBitTiles : ByteTiles {
  static constexpr Index kMostRows = 2;  // more repay expanding the codes first
  static constexpr Index kPrefetchesInStep = 3;
};

template <class Tiles>
concept Q4Tiles = std::is_same_v<Tiles, NibbleTiles> || std::is_same_v<Tiles, CodeTiles>;

/// Two 16-bit integers in each word. Always fresh.
struct ShortTiles : TileOperands<std::uint32_t, float> {
  const std::int16_t* const* x;
  const float* scales;  // [width], or null
};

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

/// The same for `count` numbers of a list from `first` on, as far as it has them.
template <class Number>
GYRE_INLINE void prefetch_part(const std::vector<Number>& numbers, Index first, Index count) {
  for (Index i = first; i < (std::min)(first + count, std::ssize(numbers)); i += 64 / Index{sizeof(Number)})
    prefetch<64>(reinterpret_cast<std::uintptr_t>(numbers.data() + i));
}

/// The same pointer, of which the compiler knows nothing.
template <class T>
GYRE_INLINE T* opaque(T* pointer) {
#ifdef __GNUC__
  asm volatile("" : "+r"(pointer));
#endif
  return pointer;
}

/// A prefetch that runs through memory while a tile works.
struct Lookahead {
  std::uintptr_t address;
  Index advance;  // bytes at each step

  /// For a step that reads this many bytes. It advances by at most those, and its share of the headers.
  template <int Bytes>
  GYRE_INLINE void step() {
    prefetch<64>(address);
    if (Bytes > 64 && advance > 64) prefetch<Bytes>(address + 64);
    address += to_size(advance);
  }
};

/// A tile's size, and its loop.
template <class Tiles>
struct TileShape {
  Index rows;
  Index width;
  void (*multiply)(const Tiles& tiles, Index row, Index rows, Index column, Lookahead ahead);
};

/// The sums of some rows for outputs [first_output, first_output + width), as [rows][width].
template <class Scalar>
struct Sums {
  Scalar* data;
  Index rows;
  Index first_output;
  Index width;
  const Scalar* out = nullptr;  // where they will go, if anywhere
  Index out_stride = 0;
  Index band = 0;  // these rows are one of a job's bands
  Index bands = 1;

  /// Of each panel that they span.
  [[nodiscard]] GYRE_INLINE Index panel_width() const { return (std::min)(width, kPanelWidth); }
};

/// A pointer to each row of a band.
template <class Scalar>
struct RowPointers {
  const Scalar* rows[kBandRows<Scalar>];

  GYRE_INLINE RowPointers(const Operand& x, Index count) {
    for (Index row = 0; row < count; ++row) rows[row] = x.rows_of<Scalar>()[row];
  }
};

/// The inputs of a panel that fill 32 KB.
template <class Scalar>
inline constexpr Index kChunkDepth = 512 / Index{sizeof(Scalar)};

/// Memory to prefetch, a little at each step of each tile, while the tiles work on what came before it.
struct Prefetch {
  std::uintptr_t address = 0;
  Index bytes = 0;
  std::uintptr_t out = 0;  // if not 0, the panel's place in the first row that the sums will be written to
  Index out_stride = 0;    // bytes
};

template <class Scalar>
GYRE_INLINE void prefetch_outputs(const Prefetch& upcoming, Index first_row, Index rows) {
  if (upcoming.out == 0) return;
  for (Index row = first_row; row < first_row + rows; ++row)
    prefetch<kPanelWidth * sizeof(Scalar)>(upcoming.out + to_size(row * upcoming.out_stride));
}

}  // namespace gyre::detail
