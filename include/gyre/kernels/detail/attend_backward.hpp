#pragma once

#include <algorithm>
#include <cstdint>

#include "gyre/kernels/attention_options.hpp"
#include "gyre/kernels/detail/operands.hpp"

// Attention's backward pass for one KV head of one sequence, on one thread. It takes a block of queries at a
// time and computes their scores again, so its memory grows with the length and not with its square.

namespace gyre::detail {

template <class Scalar>
class AttendBackward {
 public:
  /// For sequences of up to `longest` positions.
  AttendBackward(Index head_dim, Index longest, const AttentionMask& mask, Scratch& scratch)
      : head_dim_(head_dim),
        mask_(mask),
        keys_(scratch.matrix<Scalar>(padded(longest), padded(head_dim))),
        keys_t_(scratch.matrix<Scalar>(head_dim, padded(longest))),
        values_t_(scratch.matrix<Scalar>(head_dim, padded(longest))),
        dk_t_(scratch.matrix<Scalar>(head_dim, padded(longest))),
        dv_t_(scratch.matrix<Scalar>(head_dim, padded(longest))),
        probabilities_(scratch.matrix<Scalar>(kQueries, padded(longest))),
        dscores_(scratch.matrix<Scalar>(kQueries, padded(longest))),
        block_t_(scratch.matrix<Scalar>(head_dim, kQueries)),
        dq_(scratch.matrix<Scalar>(kQueries, padded(head_dim))),
        capped_(scratch.array<Scalar>(longest).data()) {}

  /// Adds to `gradients`. q and dy have the heads that share this k and v.
  void run(const Qkv<View<const Scalar>>& x, const View<const Scalar>& dy,
           const Qkv<View<Scalar>>& gradients) {
    const Index length = x.k.rows();
    for (const View<const Scalar>& each : {x.k, x.v}) fetch(each);
    const auto scale = static_cast<Scalar>(mask_.options.scale_for(head_dim_));
    View<Scalar> keys = keys_.slice(0, length).columns(0, head_dim_);
    clear(keys_.slice(0, padded(length)));
    for (const View<Scalar>& each : {keys_t_, values_t_, dk_t_, dv_t_})
      clear(each.columns(0, padded(length)));
    add(x.k, scale, keys);
    copy(keys.transpose(), keys_t_.columns(0, length));
    copy(x.v.transpose(), values_t_.columns(0, length));

    for (Index column = 0; column < x.q.cols(); column += head_dim_) {
      for (Index first = 0; first < length; first += kQueries) {
        const auto block = [&](const auto& all) {
          return all.columns(column, head_dim_).slice(first, (std::min)(kQueries, length - first));
        };
        run_block(block(x.q), block(dy), first, length, block(gradients.q));
      }
    }

    for (const View<Scalar>& each : {gradients.k, gradients.v}) fetch(each);
    copy(dk_t_.columns(0, length).transpose(), keys);  // whose memory is free now
    add(keys, scale, gradients.k);
    copy(dv_t_.columns(0, length).transpose(), keys);
    add(keys, 1, gradients.v);
  }

 private:
  static constexpr Index kQueries = 48;

  static Index padded(Index size) { return round_up(size, kWidthStep); }

  /// A head's part of each row is too short for the CPU to foresee the next.
  static void fetch(const View<const Scalar>& x) {
    for (Index row = 0; row < x.rows(); ++row) {
      for (Index column = 0; column < x.cols(); column += kCacheLine / Index{sizeof(Scalar)})
        prefetch<kCacheLine>(reinterpret_cast<std::uintptr_t>(x.row_data(row) + column));
    }
  }

  static void clear(const View<Scalar>& x) {
    for (Index row = 0; row < x.rows(); ++row) std::fill_n(x.row_data(row), x.cols(), Scalar{0});
  }

  /// out += scale * x
  static void add(const View<const Scalar>& x, Scalar scale, const View<Scalar>& out) {
    for (Index row = 0; row < x.rows(); ++row)
      dispatch(MixJob<Scalar>{x.data(), x.outerStride(), x.cols(), &row, &scale, 1, into(add_to(out)), row});
  }

  /// out = a b, or out += a b
  static void product(const View<const Scalar>& a, const View<const Scalar>& b, const View<Scalar>& out,
                      bool accumulate = false) {
    for (Index row = 0; row < a.rows(); row += kBandRows<Scalar>) {
      dispatch(DirectProductJob<Scalar>{
          a.row_data(row), a.outerStride(), (std::min)(kBandRows<Scalar>, a.rows() - row), a.cols(), b.data(),
          b.outerStride(), b.cols(), out.row_data(row), out.outerStride(), accumulate});
    }
  }

  /// Turns one query's scores into its shares, and the gradient of those into that of the scores.
  void through_softmax(Scalar* scores, Scalar* gradient, Index count) const {
    const auto cap = static_cast<Scalar>(mask_.options.soft_cap.value_or(0));
    if (cap > 0) dispatch(SoftCapJob<Scalar>{scores, count, cap, capped_});
    dispatch(SoftmaxJob<Scalar>{cap > 0 ? capped_ : scores, count, scores});
    dispatch(SoftmaxBackwardJob<Scalar>{scores, count, gradient});
    if (cap > 0) dispatch(SoftCapBackwardJob<Scalar>{capped_, count, cap, gradient});
  }

  /// The queries of one head from position `position` on.
  void run_block(const View<const Scalar>& q, const View<const Scalar>& dy, Index position, Index length,
                 const View<Scalar>& dq) {
    const Index rows = q.rows();
    for (const View<const Scalar>& each : {q, dy, View<const Scalar>(dq)}) fetch(each);
    const Index start = mask_.first_seen(position) / kWidthStep * kWidthStep;
    const Index width = padded(mask_.end_seen(position + rows - 1, length)) - start;
    const auto seen = [&](const View<Scalar>& all) { return all.columns(start, width); };
    const View<Scalar> probabilities = seen(probabilities_).slice(0, rows);
    const View<Scalar> dscores = seen(dscores_).slice(0, rows);

    product(q, seen(keys_t_), probabilities);
    product(dy, seen(values_t_), dscores);
    for (Index row = 0; row < rows; ++row) {
      const Index first = mask_.first_seen(position + row) - start;
      const Index end = mask_.end_seen(position + row, length) - start;
      Scalar* const shares = probabilities.row_data(row);
      Scalar* const gradient = dscores.row_data(row);
      through_softmax(shares + first, gradient + first, end - first);
      for (Scalar* each : {shares, gradient}) {
        std::fill(each, each + first, Scalar{0});
        std::fill(each + end, each + width, Scalar{0});
      }
    }

    product(dscores, keys_.slice(start, width), dq_);
    add(dq_.slice(0, rows).columns(0, head_dim_), 1, dq);
    // The gradients of k and v are summed as transposes, so that no scores have to be transposed.
    View<Scalar> block_t = block_t_.columns(0, rows);
    copy(q.transpose(), block_t);
    product(block_t, dscores, seen(dk_t_), /*accumulate=*/true);
    copy(dy.transpose(), block_t);
    product(block_t, probabilities, seen(dv_t_), /*accumulate=*/true);
  }

  Index head_dim_;
  AttentionMask mask_;
  View<Scalar> keys_;                             // [positions, head_dim], times the scores' scale
  View<Scalar> keys_t_, values_t_, dk_t_, dv_t_;  // [head_dim, positions]
  View<Scalar> probabilities_, dscores_;          // [queries, positions]
  View<Scalar> block_t_;                          // [head_dim, queries]
  View<Scalar> dq_;                               // [queries, head_dim]
  Scalar* capped_;                                // [positions]
};

}  // namespace gyre::detail
