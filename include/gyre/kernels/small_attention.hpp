#pragma once

#include "gyre/kernels/attention_options.hpp"
#include "gyre/kernels/kv_cache.hpp"
#include "gyre/kernels/small.hpp"

// Attention over a few positions, which may lie in a cache or in the caller's matrices.

namespace gyre::detail {

template <class Scalar, Dense Q>
GYRE_INLINE bool is_small_attention(const Q& q, Index head_dim, Index positions) {
  constexpr Index kMostNumbers = 512;  // with a vector to spare in each row, they fit a SmallResult
  return q.rows() > 0 && q.size() <= kMostNumbers &&
         is_small<Scalar>(q.rows(), {.inputs = head_dim, .outputs = positions}) &&
         is_small<Scalar>(q.rows(), {.inputs = positions, .outputs = head_dim});
}

template <class Scalar, Dense Q>
GYRE_INLINE SmallQueries<Scalar> small_queries(const Q& q, Index head_dim, const AttentionOptions& options,
                                               Scratch& scratch) {
  return {static_cast<Scalar>(options.scale_for(head_dim)), options.window.value_or(kPanelWidth),
          table_of<Scalar>(q, scratch)};
}

template <class Scalar>
SmallHead small_head(const KvCache<Scalar>& cache, Index head) {
  const HeadPage<Scalar> page = cache.page(0, head);
  const auto view = [](const Scalar* data, Index inputs, Index outputs, Index stride) {
    return WeightView{reinterpret_cast<const std::byte*>(data),
                      kFormatOf<Scalar>,
                      Layout::outputs_contiguous,
                      inputs,
                      outputs,
                      stride};
  };
  return {view(page.template keys<Scalar>(0), page.head_dim, cache.length(), kPanelWidth),
          view(page.template values<Scalar>(0), cache.length(), page.head_dim, page.padded())};
}

/// `head_at(index)` gives a SmallHead.
template <class Scalar, class HeadAt, class Out>
GYRE_INLINE void attend_small(const SmallQueries<Scalar>& all, Index kv_heads, Index head_dim,
                              const HeadAt& head_at, Out& out) {
  const Index stride = out.cols() + kWidthStep;
  SmallResult<Scalar> result;
  for (Index kv_head = 0, first = 0; kv_head < kv_heads; ++kv_head) {
    const SmallHead head = head_at(kv_head);
    for (; first * kv_heads < (kv_head + 1) * out.cols(); first += head_dim)
      dispatch(SmallAttentionJob<Scalar>{&all, first, &head, result.numbers + first, stride});
  }
  result.copy_to(out, stride);
}

}  // namespace gyre::detail
