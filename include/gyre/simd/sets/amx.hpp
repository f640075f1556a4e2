#pragma once

#include "gyre/simd/sets/avx512.hpp"

#ifdef GYRE_X86
GYRE_BEGIN_AVX512(",avx512vnni,avx512bf16,amx-tile,amx-int8,amx-bf16")
namespace gyre::detail::amx {

#include "gyre/simd/sets/avx512_bf16_primitives.inl"

/// Makes the compiler finish its stores to `address` first. GCC does not know that the matrix unit reads
/// memory.
GYRE_INLINE const void* published(const void* address) {
  asm volatile("" : : "r"(address) : "memory");
  return address;
}

/// Shapes the thread's matrix registers while it lives. Then they get back the shapes that the host gave
/// them; if it gave none, that releases them.
class MatrixRegisters {
 public:
  /// Sums and inputs get `rows` rows, and weights all 16.
  explicit MatrixRegisters(Index rows) {
    _tile_storeconfig(&hosts_);
    Shapes own{.palette = 1};
    for (int index = 0; index < 8; ++index) {
      own.row_bytes[index] = 64;
      own.rows[index] = static_cast<std::uint8_t>(index < 6 ? rows : kMatrixRows);
    }
    _tile_loadconfig(published(&own));
  }
  MatrixRegisters(const MatrixRegisters&) = delete;
  MatrixRegisters& operator=(const MatrixRegisters&) = delete;
  ~MatrixRegisters() { _tile_loadconfig(published(&hosts_)); }

 private:
  struct alignas(64) Shapes {
    std::uint8_t palette = 0;
    std::uint8_t reserved[15] = {};
    std::uint16_t row_bytes[16] = {};
    std::uint8_t rows[16] = {};
  };

  Shapes hosts_;
};

// Strides are in bytes.
template <int Register>
GYRE_INLINE void zero_matrix() {
  _tile_zero(Register);
}
template <int Register>
GYRE_INLINE void load_matrix(const void* from, Index stride) {
  _tile_loadd(Register, published(from), stride);
}
/// The same, of what need not stay in the first-level cache.
template <int Register>
GYRE_INLINE void stream_matrix(const void* from, Index stride) {
  _tile_stream_loadd(Register, published(from), stride);
}
template <int Register>
GYRE_INLINE void store_matrix(void* to, Index stride) {
  _tile_stored(Register, to, stride);
}

/// Sums += X * Weights. Signed bytes meet unsigned ones, and bfloat16 meets bfloat16.
template <class Input, int Sums, int X, int Weights>
GYRE_INLINE void multiply_matrices() {
  if constexpr (std::is_same_v<Input, std::int8_t>)
    _tile_dpbsud(Sums, X, Weights);
  else
    _tile_dpbf16ps(Sums, X, Weights);
}

template <class Tiles>
concept MatrixTiles = std::is_same_v<Tiles, ByteTiles> || std::is_same_v<Tiles, TermTiles>;

template <MatrixTiles Tiles>
void multiply_tiles(const Tiles& shared, Index rows, Index width,
                    const Prefetch& upcoming);  // in matrix_tiles.inl

#include "gyre/simd/loops/all.inl"
#include "gyre/simd/loops/matrix_tiles.inl"

}  // namespace gyre::detail::amx
GYRE_END_TARGET
#endif
