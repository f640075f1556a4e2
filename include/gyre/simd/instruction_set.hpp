#pragma once

#include <array>
#include <atomic>
#include <cstdlib>
#include <ranges>
#include <string_view>

#include "gyre/core/error.hpp"
#include "gyre/simd/matrix_unit.hpp"
#include "gyre/simd/targets.hpp"

#if defined(GYRE_X86)
#include <cpuid.h>
#elif defined(GYRE_NEON) && !defined(__ARM_FEATURE_DOTPROD)
#include <sys/auxv.h>
#endif

namespace gyre {

/// The vector instructions that the inner loops run on. `portable` is always there.
enum class InstructionSet { portable, neon, avx2, avx512, avx512_vnni, avx512_bf16, amx };

/// Slowest first.
inline constexpr std::array kInstructionSets{
    InstructionSet::portable,    InstructionSet::neon,        InstructionSet::avx2, InstructionSet::avx512,
    InstructionSet::avx512_vnni, InstructionSet::avx512_bf16, InstructionSet::amx};

constexpr std::string_view name_of(InstructionSet set) {
  constexpr std::array kNames{"portable", "neon", "avx2", "avx512", "avx512_vnni", "avx512_bf16", "amx"};
  return kNames.at(static_cast<std::size_t>(set));
}

/// Whether this build holds the set, the CPU has it, and the operating system saves its registers.
inline bool is_available(InstructionSet set) {
#if defined(GYRE_X86)
  __builtin_cpu_init();  // __builtin_cpu_supports consults XGETBV as well as CPUID
  unsigned leaf[4] = {};
  const bool f16c = __get_cpuid(1, &leaf[0], &leaf[1], &leaf[2], &leaf[3]) != 0 && (leaf[2] & bit_F16C) != 0;
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && f16c;
#ifdef GYRE_EMULATE_AVX512
  const bool avx512 = avx2;
  const bool vnni = avx2;
  const bool bf16 = avx2;
  const bool amx = avx2;
#else
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  const bool vnni = avx512 && __builtin_cpu_supports("avx512vnni");
  const bool bf16 = vnni && __builtin_cpu_supports("avx512bf16");
  const bool amx = bf16 && detail::kHasMatrixUnitRequest && __builtin_cpu_supports("amx-int8") &&
                   __builtin_cpu_supports("amx-bf16");
#endif
  if (set == InstructionSet::avx2) return avx2;
  if (set == InstructionSet::avx512) return avx512;
  if (set == InstructionSet::avx512_vnni) return vnni;
  if (set == InstructionSet::avx512_bf16) return bf16;
  if (set == InstructionSet::amx) return amx;
#elif defined(GYRE_NEON) && defined(__ARM_FEATURE_DOTPROD)
  if (set == InstructionSet::neon) return true;
#elif defined(GYRE_NEON)
  if (set == InstructionSet::neon) return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#endif
  return set == InstructionSet::portable;
}

namespace detail {

inline InstructionSet default_instruction_set() {
  const char* variable = std::getenv("GYRE_INSTRUCTION_SET");  // NOLINT(concurrency-mt-unsafe): read once
  const std::string_view wanted = variable != nullptr ? variable : "";
  for (const InstructionSet set : std::views::reverse(kInstructionSets)) {
    // `amx` has met only stand-ins for its instructions, so it runs only where it is asked for.
    const bool fits = wanted.empty() ? set != InstructionSet::amx : wanted == name_of(set);
    if (fits && is_available(set)) return set;
  }
  fail("GYRE_INSTRUCTION_SET is \"{}\", which this build does not have for this CPU", wanted);
}

inline std::atomic<InstructionSet>& chosen_instruction_set() {
  static std::atomic<InstructionSet> chosen = default_instruction_set();
  return chosen;
}

}  // namespace detail

/// The set in use: the fastest available but `amx`, unless the variable GYRE_INSTRUCTION_SET names another.
inline InstructionSet instruction_set() {
  return detail::chosen_instruction_set().load(std::memory_order_relaxed);
}

/// Chooses for the whole process; call it while no kernel runs. Packed weights and caches stay valid.
inline void set_instruction_set(InstructionSet set) {
  require(is_available(set), "the instruction set {} is not available here", name_of(set));
  detail::chosen_instruction_set().store(set, std::memory_order_relaxed);
}

namespace detail {

/// Whether the set has `dot_halves`, and `dispatch` a case for its products.
constexpr bool multiplies_bfloat16(InstructionSet set) {
  return set == InstructionSet::avx512_bf16 || set == InstructionSet::amx;
}

/// For work that wants the matrix unit: whether it may have it. If the system refuses, the next set takes
/// over.
inline bool claim_matrix_unit() {
  if (instruction_set() != InstructionSet::amx) return false;
  static std::atomic<bool> granted = false;  // for good, and in a child of fork() too
  if (!granted && request_matrix_unit()) granted = true;
  if (!granted) set_instruction_set(InstructionSet::avx512_bf16);
  return granted;
}

}  // namespace detail
}  // namespace gyre
