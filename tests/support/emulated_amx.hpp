#pragma once

// Stand-ins for the matrix unit's instructions, and for Linux's leave to use them. They end the program where
// the real ones would fault.

#include <immintrin.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace gyre::test::emulated {

inline std::atomic<bool> tiles_granted = false;

/// arch_prctl's two calls about the tiles. Linux looks at every thread's signal stack, and this at the
/// caller's.
template <class Argument>
long arch_prctl(long call, Argument argument) {
  if constexpr (std::is_pointer_v<Argument>) {
    *argument = tiles_granted ? 1U << 18 : 0;
    return call == 0x1022 ? 0 : -1;
  } else {
    stack_t stack{};
    sigaltstack(nullptr, &stack);
    if (call != 0x1023 || argument != 18 || (stack.ss_flags != SS_DISABLE && stack.ss_size <= 8192))
      return -1;
    tiles_granted = true;
    return 0;
  }
}

/// One of the two bfloat16 in a word. These instructions read a denormal as 0.
inline float half_of(std::uint32_t word, int half) {
  const std::uint32_t bits = half == 0 ? word << 16 : word & 0xFFFF'0000U;
  return (bits & 0x7F80'0000U) == 0 ? 0 : std::bit_cast<float>(bits);
}

class MatrixUnit {
 public:
  /// Also clears the registers.
  void load_config(const void* from) {
    *this = {};
    if (*static_cast<const std::uint8_t*>(from) == 0) return;
    std::memcpy(static_cast<void*>(&config_), from, sizeof(config_));
    fault_unless(config_.palette == 1 && config_.reserved == Config{}.reserved, "a bad palette");
    for (unsigned tile = 0; tile < 16; ++tile) {
      const unsigned most_rows = tile < 8 ? 16 : 0;
      fault_unless(rows(tile) <= most_rows && config_.row_bytes[tile] <= 4 * most_rows, "a shape too large");
      fault_unless((rows(tile) == 0) == (words(tile) == 0), "a shape that is half empty");
    }
  }
  void store_config(void* to) const { std::memcpy(to, &config_, sizeof(config_)); }

  void zero(unsigned tile) { use(tile) = {}; }
  void load(unsigned tile, const void* from, long stride) {
    Tile& data = use(tile) = {};
    for (unsigned row = 0; row < rows(tile); ++row)
      std::memcpy(data[row].data(), static_cast<const char*>(from) + row * stride, config_.row_bytes[tile]);
  }
  void store(unsigned tile, void* to, long stride) {
    for (unsigned row = 0; row < rows(tile); ++row)
      std::memcpy(static_cast<char*>(to) + row * stride, use(tile)[row].data(), config_.row_bytes[tile]);
  }

  /// Signed bytes of `left` by unsigned ones of `right`.
  void multiply_bytes(unsigned sums, unsigned left, unsigned right) {
    multiply(sums, left, right, [&](std::uint32_t sum, const Row& row, unsigned column) {
      for (unsigned k = 0; k < rows(right); ++k) {
        for (int shift = 0; shift < 32; shift += 8) {
          const auto weight = static_cast<std::uint8_t>(tiles_[right][k][column] >> shift);
          sum += static_cast<std::uint32_t>(static_cast<std::int8_t>(row[k] >> shift) * weight);
        }
      }
      return sum;
    });
  }

  /// The first and the second halves are summed apart.
  void multiply_halves(unsigned sums, unsigned left, unsigned right) {
    multiply(sums, left, right, [&](std::uint32_t sum, const Row& row, unsigned column) {
      float parts[2] = {};
      for (unsigned k = 0; k < rows(right); ++k) {
        for (const int half : {0, 1})
          parts[half] = std::fma(half_of(row[k], half), half_of(tiles_[right][k][column], half), parts[half]);
      }
      return std::bit_cast<std::uint32_t>(std::bit_cast<float>(sum) + (parts[0] + parts[1]));
    });
  }

 private:
  using Row = std::array<std::uint32_t, 16>;
  using Tile = std::array<Row, 16>;

  struct Config {
    std::uint8_t palette = 0;
    std::array<std::uint8_t, 15> reserved = {};
    std::array<std::uint16_t, 16> row_bytes = {};
    std::array<std::uint8_t, 16> rows = {};
  };

  static void fault_unless(bool fine, const char* cause) {
    if (fine) return;
    std::fprintf(stderr, "the matrix unit would fault: %s\n", cause);  // NOLINT(modernize-use-std-print)
    std::abort();
  }

  [[nodiscard]] unsigned rows(unsigned tile) const { return config_.rows[tile]; }
  [[nodiscard]] unsigned words(unsigned tile) const { return config_.row_bytes[tile] / 4; }

  Tile& use(unsigned tile) {
    fault_unless(tiles_granted, "Linux has not granted it");
    fault_unless(rows(tile) > 0, "a register has no shape");
    return tiles_[tile];
  }

  template <class Extend>
  void multiply(unsigned sums, unsigned left, unsigned right, const Extend& extend) {
    fault_unless(sums != left && sums != right && left != right, "a register appears twice");
    fault_unless(rows(sums) == rows(left) && words(left) == rows(right) && words(sums) == words(right),
                 "the shapes do not fit");
    Tile& out = use(sums);
    for (unsigned row = 0; row < rows(sums); ++row) {
      for (unsigned column = 0; column < words(sums); ++column)
        out[row][column] = extend(out[row][column], tiles_[left][row], column);
    }
  }

  Config config_;
  std::array<Tile, 8> tiles_ = {};
};

inline thread_local MatrixUnit matrix_unit;

}  // namespace gyre::test::emulated

// NOLINTBEGIN(readability-identifier-naming)
#define syscall(number, ...) gyre::test::emulated::arch_prctl(__VA_ARGS__)
#undef _tile_zero
#undef _tile_loadd
#undef _tile_stream_loadd
#undef _tile_stored
#undef _tile_dpbsud
#undef _tile_dpbf16ps
#define _tile_loadconfig gyre::test::emulated::matrix_unit.load_config
#define _tile_storeconfig gyre::test::emulated::matrix_unit.store_config
#define _tile_zero gyre::test::emulated::matrix_unit.zero
#define _tile_loadd gyre::test::emulated::matrix_unit.load
#define _tile_stream_loadd gyre::test::emulated::matrix_unit.load
#define _tile_stored gyre::test::emulated::matrix_unit.store
#define _tile_dpbsud gyre::test::emulated::matrix_unit.multiply_bytes
#define _tile_dpbf16ps gyre::test::emulated::matrix_unit.multiply_halves
// NOLINTEND(readability-identifier-naming)
