#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include "gyre/kernels/attention_options.hpp"
#include "gyre/kernels/detail/operands.hpp"
#include "gyre/kernels/run.hpp"

// How training sees the kernels. A kernel whose workspace has a recorder checks its arguments and hands them
// over; the recorder computes the result and remembers what the backward pass needs. This interface is all
// that a program which only runs models compiles of that. train/tape/ implements it.

namespace gyre {

template <Real Scalar>
class Experts;
template <Real Scalar>
class KvCache;
template <Real Scalar>
class LayerNorm;
template <Real Scalar>
class Linear;
template <Real Scalar>
class Mlp;
template <Real Scalar>
struct Projection;
template <Real Scalar>
class RmsNorm;
template <Real Scalar>
class Rope;

namespace detail {

/// The kernels that have a backward pass.
template <class Scalar>
class Recorder {
 public:
  using In = View<const Scalar>;
  using Out = Target<Scalar>;

  virtual ~Recorder() = default;

  virtual void embed(std::span<const Token> ids, const Linear<Scalar>& table, const Out& out) = 0;
  virtual void linear(const Linear<Scalar>& layer, In x, const Out& out) = 0;
  virtual void project(In x, std::initializer_list<Projection<Scalar>> projections) = 0;
  virtual void mlp(const Mlp<Scalar>& mlp, In x, const Out& out) = 0;
  virtual void experts(const Experts<Scalar>& experts, In x, View<const std::int32_t> chosen, In weights,
                       const Out& out) = 0;
  virtual void route(In scores, bool renormalize, View<std::int32_t> chosen, const Out& weights) = 0;
  virtual void rms_norm(const RmsNorm<Scalar>& norm, In x, const Out& out) = 0;
  virtual void layer_norm(const LayerNorm<Scalar>& norm, In x, const Out& out) = 0;
  virtual void rope(const Rope<Scalar>& rope, In x, CallableRef<Index(Index row)> position_of,
                    const Out& out) = 0;
  virtual void attention(In q, In k, In v, Runs<KvCache<Scalar>> runs, const AttentionMask& mask,
                         const Out& out) = 0;
  virtual void softmax(In x, const Out& out) = 0;
  virtual void activate(In x, Activation activation, const Out& out) = 0;
  virtual void clip(In x, double bound, const Out& out) = 0;
  virtual void soft_cap(In x, double cap, const Out& out) = 0;
  virtual void multiply(In a, In b, const Out& out) = 0;
  virtual void assign(In x, const Out& out) = 0;
  virtual void assign_constant(In x, const Out& out) = 0;
};

/// A recorder follows numbers by where they lie, so it takes no expressions.
template <class Scalar, class X>
View<const Scalar> recorded([[maybe_unused]] const X& x, [[maybe_unused]] const char* kernel) {
  if constexpr (RowsOf<X, Scalar>)
    return x;
  else
    fail("{} has no backward pass through an Eigen expression; give it rows that a kernel wrote", kernel);
}

template <class Scalar, class Out>
Target<Scalar> recorded_target([[maybe_unused]] Out& out, [[maybe_unused]] const char* kernel) {
  if constexpr (std::is_convertible_v<Out&, Target<Scalar>>)
    return out;
  else
    fail("{} has no backward pass from this result; let it write rows of the model's scalar", kernel);
}

/// Calls `record(recorder, x, out)` if the workspace has a recorder for x's scalar, and says whether it did.
template <Dense X, class Out, class Record>
bool was_recorded([[maybe_unused]] const char* kernel, [[maybe_unused]] const X& x, [[maybe_unused]] Out& out,
                  [[maybe_unused]] const Workspace& workspace, [[maybe_unused]] const Record& record) {
  if constexpr (using Scalar = typename X::Scalar; Tuned<Scalar>) {
    if (auto* recorder = workspace.recorder<Scalar>()) [[unlikely]] {
      record(*recorder, recorded<Scalar>(x, kernel), recorded_target<Scalar>(out, kernel));
      return true;
    }
  }
  return false;
}

}  // namespace detail
}  // namespace gyre
