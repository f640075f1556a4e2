#pragma once

#include "gyre/kernels/attend.hpp"
#include "gyre/kernels/small_attention.hpp"
#include "gyre/kernels/softmax.hpp"

// q is [rows, heads * head_dim]; k and v are [rows, kv_heads * head_dim]. Consecutive query heads share a
// KV head. Rotate q and k first, if they are to be rotated.

namespace gyre {

namespace reference {

template <class Scalar>
Matrix<Scalar> causal_attention(const Matrix<Scalar>& q, const Matrix<Scalar>& k, const Matrix<Scalar>& v,
                                Index head_dim, const AttentionOptions& options = {}) {
  const auto scale = static_cast<Scalar>(options.scale_for(head_dim));
  Matrix<Scalar> out(q.rows(), q.cols());
  for (Index head = 0; head < q.cols() / head_dim; ++head) {
    const Index kv_head = head / (q.cols() / k.cols());
    for (Index row = 0; row < q.rows(); ++row) {
      const Index first = options.first_seen_from(row);
      const auto keys = k.block(first, kv_head * head_dim, row + 1 - first, head_dim);
      const auto values = v.block(first, kv_head * head_dim, row + 1 - first, head_dim);
      const auto query = q.row(row).segment(head * head_dim, head_dim);
      out.row(row).segment(head * head_dim, head_dim) =
          softmax<Scalar>(scale * query * keys.transpose()).row(0) * values;
    }
  }
  return out;
}

}  // namespace reference

namespace detail {

template <Dense Q, Dense K, Dense V>
void validate_attention(const Q& q, const K& k, const V& v, Index kv_width, const AttentionOptions& options) {
  validate(options);
  require(q.cols() > 0 && q.cols() % kv_width == 0, "q has {} columns, not a multiple of the keys' {}",
          q.cols(), kv_width);
  require_shape(k, q.rows(), kv_width, "k");
  require_shape(v, q.rows(), kv_width, "v");
}

}  // namespace detail

/// The real-time form: appends k and v to the cache, and lets each row of q attend to all up to its own.
template <Dense Q, Dense K, Dense V, class Scalar, class Out>
void causal_attention(const Q& q, const K& k, const V& v, KvCache<Scalar>& cache, Out&& out,
                      Workspace& workspace, const AttentionOptions& options = {}) {
  detail::validate_attention(q, k, v, cache.kv_heads() * cache.head_dim(), options);
  detail::require_shape(out, q.rows(), q.cols(), "out");
  const auto kernel = [&](View<Scalar> result, const View<const Scalar>& queries) {
    // Only without threads do both ways take the same scratch, so that a short cache warms up for a long one.
    if (workspace.threads() == 1 && detail::is_small_attention(q, cache))
      return detail::attend_small(queries, k, v, cache, options, result, workspace);
    cache.append(k, v, workspace);
    const Run<Scalar> run{&cache, queries.rows()};
    detail::attend<Scalar>(queries, {&run, 1}, options, result, workspace);
  };
  const Index length = cache.length();
  try {
    detail::on_rows<Scalar>(workspace, out, kernel, q);
  } catch (...) {
    cache.truncate(length);
    throw;
  }
}

/// Continues the sequence in `cache`.
template <Dense Q, Dense K, Dense V, class Scalar>
Matrix<typename Q::Scalar> causal_attention(const Q& q, const K& k, const V& v, KvCache<Scalar>& cache,
                                            const AttentionOptions& options = {},
                                            ThreadPool* pool = nullptr) {
  Matrix<typename Q::Scalar> out(q.rows(), q.cols());
  Workspace workspace(pool);
  if (detail::is_small_attention(q, cache)) {
    detail::validate_attention(q, k, v, cache.kv_heads() * cache.head_dim(), options);
    detail::attend_small(q, k, v, cache, options, out, workspace);
  } else {
    causal_attention(q, k, v, cache, out, workspace, options);
  }
  return out;
}

/// A whole sequence at once.
template <Dense Q, Dense K, Dense V>
Matrix<typename Q::Scalar> causal_attention(const Q& q, const K& k, const V& v, Index head_dim,
                                            const AttentionOptions& options = {},
                                            ThreadPool* pool = nullptr) {
  using Scalar = Wide<typename Q::Scalar>;
  require(head_dim > 0 && k.cols() > 0 && k.cols() % head_dim == 0, "k has {} columns, not whole heads of {}",
          k.cols(), head_dim);
  if (!detail::is_small_attention<Scalar>(q, head_dim, q.rows())) {
    KvCache<Scalar> cache(k.cols() / head_dim, head_dim);
    return causal_attention(q, k, v, cache, options, pool);
  }
  detail::validate_attention(q, k, v, k.cols(), options);
  Matrix<typename Q::Scalar> out(q.rows(), q.cols());
  detail::attend_small<Scalar>(q, k, v, head_dim, options, out);
  return out;
}

}  // namespace gyre
