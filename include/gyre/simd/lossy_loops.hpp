#pragma once

#include <concepts>

#include "gyre/simd/dispatch.hpp"

// The loops of the lossy formats take longer to compile than all the others. So kernels do not name them:
// they come as a table with the option that asks for such a format.

namespace gyre {
namespace detail {

template <class Job>
class LossyLoop {
 public:
  void run(const Job& job) const { run_({job}); }

 private:
  void (*run_)(const Lossy<Job>& job) = dispatch<Lossy<Job>>;
};

template <class... Jobs>
struct LoopTable : LossyLoop<Jobs>... {
  using LossyLoop<Jobs>::run...;
};

template <>
struct LossyLoops<Weights>
    : LoopTable<PackJob<float>, UnpackJob<float>, QuantizeJob<float>, ProductJob<float>> {};

template <>
struct LossyLoops<CacheFormat> : LoopTable<RememberJob<float>, RoundQueriesJob<float>, AttendJob<float>> {};

template <class Kind>
inline constexpr LossyLoops<Kind> kLossyLoops;

/// Runs a job on the lossy loops if there are any, else on the exact ones.
template <class Job, class Kind>
GYRE_INLINE void dispatch(const Job& job, const LossyLoops<Kind>* lossy) {
  if constexpr (std::derived_from<LossyLoops<Kind>, LossyLoop<Job>>) {
    if (lossy != nullptr) return lossy->run(job);
  }
  dispatch(job);
}

}  // namespace detail

/// An option that holds a `Weights` or a `CacheFormat`, and converts from and to it. By default it is the
/// first, exact one. Only a program that sets such an option compiles the loops of the others.
template <class Kind>
class FormatOption {
 public:
  constexpr FormatOption() = default;

  template <std::same_as<Kind> Named>
  constexpr FormatOption(Named value)
      : value_(value), lossy_loops_(value != Kind{} ? &detail::kLossyLoops<Named> : nullptr) {}

  constexpr operator Kind() const { return value_; }

  /// For gyre's own kernels. Null for the exact format.
  [[nodiscard]] const detail::LossyLoops<Kind>* lossy_loops() const { return lossy_loops_; }

 private:
  Kind value_ = {};
  const detail::LossyLoops<Kind>* lossy_loops_ = nullptr;
};

}  // namespace gyre
