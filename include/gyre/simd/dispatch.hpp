#pragma once

#include <type_traits>

#include "gyre/simd/instruction_set.hpp"
#include "gyre/simd/jobs.hpp"
#include "gyre/simd/sets/amx.hpp"
#include "gyre/simd/sets/avx2.hpp"
#include "gyre/simd/sets/avx512.hpp"
#include "gyre/simd/sets/eigen.hpp"
#include "gyre/simd/sets/neon.hpp"
#include "gyre/simd/sets/sse2.hpp"

namespace gyre::detail {

template <class Job>
inline constexpr bool kGainsFromVnni =
    std::is_same_v<Job, Lossy<ProductJob<float>>> || std::is_same_v<Job, Lossy<QuantizeJob<float>>> ||
    std::is_same_v<Job, Lossy<AttendJob<float>>>;

/// Runs a job on the chosen instruction set.
template <class Job>
void dispatch(const Job& job) {
  switch (instruction_set()) {
#if defined(GYRE_X86)
    case InstructionSet::amx:
    case InstructionSet::avx512_bf16:
    case InstructionSet::avx512_vnni:
      if constexpr (kGainsFromVnni<Job>) return avx512_vnni::run(job);
      [[fallthrough]];
    case InstructionSet::avx512:
      return avx512::run(job);
    case InstructionSet::avx2:
      return avx2::run(job);
#elif defined(GYRE_NEON)
    case InstructionSet::neon:
      return neon::run(job);
#endif
    default:
      return portable::run(job);
  }
}

// These two are made only while a set that has their loops is chosen.
template <class Scalar>
void dispatch([[maybe_unused]] const TermProductJob<Scalar>& job) {
#ifdef GYRE_X86
  avx512_bf16::run(job);
#endif
}
template <class Scalar>
void dispatch([[maybe_unused]] const MatrixProductJob<Scalar>& job) {
#ifdef GYRE_X86
  amx::run(job);
#endif
}

/// Runs a job or, if the job's weights are quantized or its cache is rounded, its lossy form.
template <template <class> class Job, class Scalar>
void dispatch(const Job<Scalar>& job, bool lossy) {
  if constexpr (std::is_same_v<Scalar, float>) {
    if (lossy) return dispatch(Lossy<Job<float>>{job});
  }
  dispatch(job);
}

// `prefix` is `extern template` or `template`; see gyre/instantiate.hpp.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GYRE_LOOPS_OF(prefix, Scalar)                     \
  prefix void dispatch(const ProductJob<Scalar>&);        \
  prefix void dispatch(const InPlaceProductJob<Scalar>&); \
  prefix void dispatch(const SmallProductJob<Scalar>&);   \
  prefix void dispatch(const SmallMlpJob<Scalar>&);       \
  prefix void dispatch(const LayerNormJob<Scalar>&);      \
  prefix void dispatch(const ActivateJob<Scalar>&);       \
  prefix void dispatch(const PackJob<Scalar>&);           \
  prefix void dispatch(const UnpackJob<Scalar>&);         \
  prefix void dispatch(const TransposeJob<Scalar>&);      \
  prefix void dispatch(const NormJob<Scalar>&);           \
  prefix void dispatch(const SoftmaxJob<Scalar>&);        \
  prefix void dispatch(const SoftCapJob<Scalar>&);        \
  prefix void dispatch(const MixJob<Scalar>&);            \
  prefix void dispatch(const RopeJob<Scalar>&);           \
  prefix void dispatch(const AppendJob<Scalar>&);         \
  prefix void dispatch(const MergeJob<Scalar>&);          \
  prefix void dispatch(const ConvolveJob<Scalar>&);       \
  prefix void dispatch(const DeltaRuleJob<Scalar>&);      \
  prefix void dispatch(const AttendJob<Scalar>&)
#define GYRE_LOOPS(prefix)                                    \
  prefix void dispatch(const Lossy<PackJob<float>>&);         \
  prefix void dispatch(const Lossy<UnpackJob<float>>&);       \
  prefix void dispatch(const Lossy<QuantizeJob<float>>&);     \
  prefix void dispatch(const Lossy<ProductJob<float>>&);      \
  prefix void dispatch(const SplitJob<float>&);               \
  prefix void dispatch(const TermProductJob<float>&);         \
  prefix void dispatch(const MatrixProductJob<float>&);       \
  prefix void dispatch(const Lossy<AppendJob<float>>&);       \
  prefix void dispatch(const Lossy<RoundQueriesJob<float>>&); \
  prefix void dispatch(const Lossy<AttendJob<float>>&);       \
  GYRE_LOOPS_OF(prefix, float);                               \
  GYRE_LOOPS_OF(prefix, double)
// NOLINTEND(bugprone-macro-parentheses)

#ifdef GYRE_SEPARATE_COMPILATION
GYRE_LOOPS(extern template);
#endif

}  // namespace gyre::detail
