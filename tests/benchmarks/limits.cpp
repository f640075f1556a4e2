// Prints, as JSON, the most that this x86-64 machine can do: operations a second of each kind (a multiply-add
// is two) on its widest vectors or its matrix unit, and bytes a second read from a working set.
//
//   benchmark_limits THREADS WORKING_SET_BYTES

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <print>
#include <thread>
#include <vector>

#include "gyre/simd/sets/amx.hpp"
#include "timing.hpp"

namespace {

using gyre::benchmark::keep;
using gyre::benchmark::seconds_of;

// Units a second when each thread does work(its index), which returns its units. A ceiling is the best
// ever seen, so this takes the best of several short tries.
template <class Work>
double best_rate(std::size_t threads, const Work& work, int attempts = 20) {
  double best = 0;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    double units = 0;
    const double seconds = seconds_of([&] {
      std::vector<std::jthread> others;
      for (std::size_t index = 1; index < threads; ++index) others.emplace_back(work, index);
      units = work(std::size_t{0});
    });
    best = std::max(best, units * static_cast<double>(threads) / seconds);
  }
  return best;
}

constexpr int kLoops = 4'000'000;

// Defines a function that repeats INSTRUCTIONS on ten independent sums, enough to hide their latency,
// and returns the operations done. \i is a sum's register number; 14 is scratch and 15 the operand.
#define DEFINE_CHAINS(name, multiply_adds, INSTRUCTIONS)                                                 \
  double name(std::size_t /*thread*/) {                                                                  \
    int loops = kLoops;                                                                                  \
    asm volatile("vzeroall\n.p2align 6\n1:\n.irp i,0,1,2,3,4,5,6,7,8,9\n" INSTRUCTIONS                   \
                 "\n.endr\ndec %0\njnz 1b\nvzeroupper"                                                   \
                 : "+r"(loops)                                                                           \
                 :                                                                                       \
                 : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
                   "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                                \
    return 2.0 * (multiply_adds) * 10 * kLoops;                                                          \
  }

DEFINE_CHAINS(f32_avx2, 8, R"(vfmadd231ps %%ymm15, %%ymm15, %%ymm\i)")
DEFINE_CHAINS(f32_avx512, 16, R"(vfmadd231ps %%zmm15, %%zmm15, %%zmm\i)")
// Without VNNI a product of bytes takes a second multiplication to widen it. 4-bit weights leave room to sum
// in 16 bits.
#define WIDENED(v)                                                                                    \
  "vpmaddubsw %%" v "15, %%" v "15, %%" v "14; vpmaddwd %%" v "15, %%" v "14, %%" v "14; vpaddd %%" v \
  "14, %%" v "\\i, %%" v "\\i"
DEFINE_CHAINS(int8_avx2, 32, WIDENED("ymm"))
DEFINE_CHAINS(int8_avx512, 64, WIDENED("zmm"))
DEFINE_CHAINS(int4_avx2, 32, R"(vpmaddubsw %%ymm15, %%ymm15, %%ymm14; vpaddw %%ymm14, %%ymm\i, %%ymm\i)")
DEFINE_CHAINS(int4_avx512, 64, R"(vpmaddubsw %%zmm15, %%zmm15, %%zmm14; vpaddw %%zmm14, %%zmm\i, %%zmm\i)")
DEFINE_CHAINS(int8_vnni, 64, R"(vpdpbusd %%zmm15, %%zmm15, %%zmm\i)")
DEFINE_CHAINS(bf16_avx512, 32, R"(vdpbf16ps %%zmm15, %%zmm15, %%zmm\i)")

GYRE_BEGIN_AVX512(",avx512vnni,avx512bf16,amx-tile,amx-int8,amx-bf16")
// A product of two matrix registers is 16 x 16 sums over 64 bytes of inputs.
template <class Input>
double matrix_chains(std::size_t /*thread*/) {
  using gyre::detail::amx::multiply_matrices;
  constexpr int kSquares = kLoops / 16;
  const gyre::detail::amx::MatrixRegisters registers(16);
  for (int square = 0; square < kSquares; ++square) {
    multiply_matrices<Input, 0, 4, 6>();
    multiply_matrices<Input, 1, 4, 7>();
    multiply_matrices<Input, 2, 5, 6>();
    multiply_matrices<Input, 3, 5, 7>();
  }
  return 2.0 * 16 * 16 * 64 / sizeof(Input) * 4 * kSquares;
}
GYRE_END_TARGET

// Loads one byte of each cache line, which brings in the whole line, from several places in turn.
template <std::size_t Streams>
double read_lines(const char* data, std::size_t bytes) {
  constexpr std::size_t kLine = 64;
  const std::size_t stream = bytes / Streams / kLine * kLine;
  const std::size_t passes = 1 + (std::size_t{1} << 29) / bytes;
  int sum = 0;
  for (std::size_t pass = 0; pass < passes; ++pass) {
    for (std::size_t offset = 0; offset < stream; offset += kLine) {
#pragma GCC unroll 8
      for (std::size_t index = 0; index < Streams; ++index) sum |= data[index * stream + offset];
    }
    keep(int{sum});
  }
  return static_cast<double>(passes * Streams * stream);
}

double read_rate(std::size_t threads, std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  const std::size_t allocated = (bytes / kHugePage + 1) * kHugePage;
  const std::unique_ptr<char, decltype(&std::free)> data(
      static_cast<char*>(std::aligned_alloc(kHugePage, allocated)), std::free);
  madvise(data.get(), allocated, MADV_HUGEPAGE);
  std::memset(data.get(), 1, allocated);
  const std::size_t share = bytes / threads;
  double best = 0;
  for (const auto read : {read_lines<1>, read_lines<4>, read_lines<8>}) {
    const auto read_share = [&](std::size_t thread) { return read(data.get() + thread * share, share); };
    best = std::max(best, best_rate(threads, read_share, 5));
  }
  return best;
}

}  // namespace

int main(int argc, char** argv) {
  const std::size_t threads = argc == 3 ? std::strtoull(argv[1], nullptr, 10) : 0;
  const std::size_t bytes = argc == 3 ? std::strtoull(argv[2], nullptr, 10) : 0;
  if (threads == 0 || bytes < 4096 * threads || !__builtin_cpu_supports("avx2")) {
    std::println(
        stderr,
        "usage, on a CPU with AVX2: benchmark_limits THREADS WORKING_SET_BYTES (4096 a thread or more)");
    return 2;
  }
  using enum gyre::InstructionSet;
  const auto on = [&](gyre::InstructionSet set, double (*chains)(std::size_t)) {
    return is_available(set) ? best_rate(threads, chains, 10) : 0;
  };
  const bool granted = is_available(amx) && gyre::detail::request_matrix_unit();
  const double tile_halves = granted ? on(amx, matrix_chains<Eigen::bfloat16>) : 0;
  const double tile_bytes = granted ? on(amx, matrix_chains<std::int8_t>) : 0;
  const double f32 = std::max(on(avx2, f32_avx2), on(avx512, f32_avx512));
  const double int8 =
      std::max({on(avx2, int8_avx2), on(avx512, int8_avx512), on(avx512_vnni, int8_vnni), tile_bytes});
  const double int4 = std::max({on(avx2, int4_avx2), on(avx512, int4_avx512), int8});
  // Three bfloat16 terms make a float, and a vector holds twice as many 16-bit integers as floats.
  std::println(
      R"({{"f32": {}, "f32_by_bf16": {}, "bf16": {}, "int16": {}, "int8": {}, "int4": {}, "read": {}}})", f32,
      std::max(f32, tile_halves / 3), std::max({f32, on(avx512_bf16, bf16_avx512), tile_halves}), 2 * f32,
      int8, int4, read_rate(threads, bytes));
}
