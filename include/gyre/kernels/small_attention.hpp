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
         is_small<Scalar>(q.rows(),
                          {.format = kFormatOf<Scalar>, .inputs = head_dim, .outputs = positions}) &&
         is_small<Scalar>(q.rows(), {.format = kFormatOf<Scalar>, .inputs = positions, .outputs = head_dim});
}

template <Dense Q, class Scalar>
GYRE_INLINE bool is_small_attention(const Q& q, const KvCache<Scalar>& cache) {
  return cache.format() == CacheFormat::full &&
         is_small_attention<Scalar>(q, cache.head_dim(), cache.length() + q.rows());
}

/// Weights [inputs, outputs] from a matrix in either order.
template <class Scalar>
GYRE_INLINE WeightView weights_at(const Scalar* data, Index inputs, Index outputs, Index input_step,
                                  Index output_step) {
  return {.data = reinterpret_cast<const std::byte*>(data),
          .format = kFormatOf<Scalar>,
          .layout = output_step == 1 ? Layout::outputs_contiguous : Layout::inputs_contiguous,
          .inputs = inputs,
          .outputs = outputs,
          .stride = output_step == 1 ? input_step : output_step};
}

template <class Scalar, Dense Q>
GYRE_INLINE SmallQueries<Scalar> small_queries(const Q& q, Index head_dim, const AttentionOptions& options,
                                               Scratch& scratch) {
  return {static_cast<Scalar>(options.scale_for(head_dim)), options.window.value_or(kPanelWidth),
          table_of<Scalar>(q, scratch)};
}

/// `head_at(index)` gives a SmallHead.
template <class Scalar, class HeadAt, class Out>
GYRE_INLINE void attend_heads(const SmallQueries<Scalar>& queries, Index kv_heads, Index head_dim,
                              const HeadAt& head_at, Out& out) {
  const Index stride = out.cols() + kWidthStep;
  SmallResult<Scalar> result;
  for (Index kv_head = 0, first = 0; kv_head < kv_heads; ++kv_head) {
    const SmallHead head = head_at(kv_head);
    for (; first * kv_heads < (kv_head + 1) * out.cols(); first += head_dim)
      dispatch(SmallAttentionJob<Scalar>{&queries, first, &head, result.numbers + first, stride});
  }
  result.copy_to(out, stride);
}

/// Appends to the cache, and attends to it. Nothing after the append can throw.
template <Dense Q, Dense K, Dense V, class Scalar, class Out>
GYRE_INLINE void attend_small(const Q& q, const K& k, const V& v, KvCache<Scalar>& cache,
                              const AttentionOptions& options, Out& out, Workspace& workspace) {
  const Index head_dim = cache.head_dim();
  Scratch scratch(workspace);
  const auto queries = small_queries<Scalar>(q, head_dim, options, scratch);
  cache.append(k, v, workspace);
  const auto head_at = [&](Index head) {
    const HeadPage<Scalar> page = cache.page(0, head);
    return SmallHead{weights_at(page.template keys<Scalar>(0), head_dim, cache.length(), kPanelWidth, 1),
                     weights_at(page.template values<Scalar>(0), cache.length(), head_dim, page.padded(), 1)};
  };
  attend_heads(queries, cache.kv_heads(), head_dim, head_at, out);
}

/// Attends to k and v where they lie.
template <class Scalar, Dense Q, Dense K, Dense V, class Out>
GYRE_INLINE void attend_small(const Q& q, const K& k, const V& v, Index head_dim,
                              const AttentionOptions& options, Out& out) {
  Workspace workspace;
  Scratch scratch(workspace);
  const auto queries = small_queries<Scalar>(q, head_dim, options, scratch);
  const Table<Scalar> keys = table_of<Scalar>(k, scratch);
  const Table<Scalar> values = table_of<Scalar>(v, scratch);
  const auto head_at = [&](Index head) {
    const Index first = head * head_dim;
    return SmallHead{
        weights_at(keys.data + first * keys.col_step, head_dim, keys.rows, keys.col_step, keys.row_step),
        weights_at(values.data + first * values.col_step, values.rows, head_dim, values.row_step,
                   values.col_step)};
  };
  attend_heads(queries, k.cols() / head_dim, head_dim, head_at, out);
}

}  // namespace gyre::detail
