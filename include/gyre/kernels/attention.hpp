#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include "gyre/kernels/detail/attend.hpp"
#include "gyre/kernels/detail/attend_backward.hpp"
#include "gyre/kernels/soft_cap.hpp"
#include "gyre/kernels/softmax.hpp"

// q is [rows, heads * head_dim]; k and v are [rows, kv_heads * head_dim]. Consecutive query heads share a
// KV head. Rotate q and k first, if they are to be rotated.

namespace gyre {

namespace reference {

/// k and v may have more rows than q, whose rows then stand at their last positions. A `bias` is
/// [heads, 2 * reach - 1], and its column reach - 1 + d is added to the score of a key d positions ahead.
template <class Q, class K, class V>
Matrix<typename Q::Scalar> attention(const Q& q, const K& k, const V& v, Index head_dim,
                                     const AttentionMask& mask, View<const typename Q::Scalar> bias = {}) {
  using Scalar = typename Q::Scalar;
  const auto scale = static_cast<Scalar>(mask.options.scale_for(head_dim));
  const std::optional<double> cap = mask.options.soft_cap;
  Matrix<Scalar> out(q.rows(), q.cols());
  for (Index head = 0; head < q.cols() / head_dim; ++head) {
    const Index kv_head = head / (q.cols() / k.cols());
    for (Index row = 0; row < q.rows(); ++row) {
      const Index position = k.rows() - q.rows() + row;
      const Index first = mask.first_seen(position);
      const Index count = mask.end_seen(position, k.rows()) - first;
      const Matrix<Scalar> keys = k.block(first, kv_head * head_dim, count, head_dim).template cast<Scalar>();
      const Matrix<Scalar> values =
          v.block(first, kv_head * head_dim, count, head_dim).template cast<Scalar>();
      const Matrix<Scalar> query = q.block(row, head * head_dim, 1, head_dim);
      Matrix<Scalar> scores = scale * query * keys.transpose();
      if (cap) scores = reference::soft_cap(scores, *cap);
      if (bias.size() > 0) scores += bias.block(head, bias.cols() / 2 + first - position, 1, count);
      out.block(row, head * head_dim, 1, head_dim) = reference::softmax(scores) * values;
    }
  }
  return out;
}

template <class Q, class K, class V>
Matrix<typename Q::Scalar> causal_attention(const Q& q, const K& k, const V& v, Index head_dim,
                                            const AttentionOptions& options = {}) {
  return reference::attention(q, k, v, head_dim, {options});
}

/// For one whole sequence.
template <class Q, class K, class V, class Dy>
Qkv<Matrix<typename Q::Scalar>> attention_backward(const Q& q, const K& k, const V& v, const Dy& dy,
                                                   Index head_dim, const AttentionMask& mask) {
  using Rows = Matrix<typename Q::Scalar>;
  const auto scale = static_cast<typename Q::Scalar>(mask.options.scale_for(head_dim));
  const std::optional<double> cap = mask.options.soft_cap;
  Qkv<Rows> d{Rows(q.rows(), q.cols()), Rows::Zero(k.rows(), k.cols()), Rows::Zero(v.rows(), v.cols())};
  for (Index head = 0; head < q.cols() / head_dim; ++head) {
    const Index kv_head = head / (q.cols() / k.cols());
    for (Index row = 0; row < q.rows(); ++row) {
      const Index first = mask.first_seen(row);
      const Index count = mask.end_seen(row, k.rows()) - first;
      const auto own = [&](auto& all) { return all.block(row, head * head_dim, 1, head_dim); };
      const auto seen = [&](auto& all) { return all.block(first, kv_head * head_dim, count, head_dim); };
      Rows scores = scale * own(q) * seen(k).transpose();
      if (cap) scores = reference::soft_cap(scores, *cap);
      const Rows shares = reference::softmax(scores);
      Rows dscores = scale * reference::softmax_backward(shares, own(dy) * seen(v).transpose());
      if (cap) dscores = reference::soft_cap_backward(scores, *cap, dscores);
      own(d.q) = dscores * seen(k);
      seen(d.k) += dscores.transpose() * own(q);
      seen(d.v) += shares.transpose() * own(dy);
    }
  }
  return d;
}

}  // namespace reference

/// Adds each run's rows of k and v to its cache. If it throws, it has added none.
template <Dense K, Dense V, Real Scalar>
void append(const K& k, const V& v, Runs<KvCache<Scalar>> runs, Workspace& workspace) {
  require(!workspace.records(), "append has no backward pass; let `attention` fill the cache");
  validate(runs, k.rows());
  require_shape(v, k.rows(), k.cols(), "v");
  Scratch scratch(workspace);
  const View<const Scalar> keys = detail::rows_of<Scalar>(k, scratch);
  const View<const Scalar> values = detail::rows_of<Scalar>(v, scratch);
  const std::span lengths = scratch.array<Index>(std::ssize(runs));
  for (std::size_t i = 0; i < runs.size(); ++i) lengths[i] = runs[i].cache->length();
  try {
    Index first = 0;
    for (std::size_t i = 0; i < runs.size(); first += runs[i++].rows) {
      const auto& [cache, rows] = runs[i];
      require(cache->length() == lengths[i], "two runs share a cache");
      cache->append(keys.slice(first, rows), values.slice(first, rows), workspace);
    }
  } catch (...) {
    for (std::size_t i = 0; i < runs.size(); ++i) runs[i].cache->truncate(lengths[i]);
    throw;
  }
}

namespace detail {

inline void require_groups_of_heads(Index query_width, Index key_width, Index head_dim) {
  require(head_dim > 0 && key_width > 0 && key_width % head_dim == 0 && query_width > 0 &&
              query_width % key_width == 0,
          "q and k have {} and {} columns, not groups of heads of {}", query_width, key_width, head_dim);
}

/// Checks all that attention asks of the queries and the caches.
template <Dense Q, Real Scalar, class Out>
void validate_queries(const Q& q, Runs<KvCache<Scalar>> runs, const Out& out, const AttentionMask& mask) {
  validate(mask.options);
  validate(runs, q.rows());
  require_shape(out, q.rows(), q.cols(), "out");
  if (runs.empty()) return;
  const Index kv_heads = runs.front().cache->kv_heads();
  const Index head_dim = runs.front().cache->head_dim();
  for (const auto& run : runs) run.cache->require_heads(kv_heads, head_dim);
  require(q.cols() > 0 && q.cols() % (kv_heads * head_dim) == 0,
          "q has {} columns, not a multiple of the keys' {}", q.cols(), kv_heads * head_dim);
}

}  // namespace detail

/// Attention to caches that already hold each run's rows, as their last positions. They stay as they are.
template <Dense Q, Real Scalar, Writable Out>
void cached_attention(const Q& q, Runs<KvCache<Scalar>> runs, Out&& out, Workspace& workspace,
                      const AttentionMask& mask) {
  require(!workspace.records(), "attention to another layer's cache has no backward pass");
  detail::validate_queries(q, runs, out, mask);
  for (const auto& [cache, rows] : runs)
    require(rows <= cache->length(), "a run has {} rows, but its cache holds {}", rows, cache->length());
  const auto kernel = [&](View<Scalar> result, const View<const Scalar>& queries) {
    if constexpr (Tuned<Scalar>) {
      detail::attend<Scalar>(queries, runs, mask, result, workspace);
    } else {
      Index first = 0;
      for (const auto& [cache, rows] : runs) {
        result.slice(first, rows) = reference::attention(queries.slice(first, rows), cache->keys(),
                                                         cache->values(), cache->head_dim(), mask);
        first += rows;
      }
    }
  };
  detail::on_rows<Scalar>(workspace, out, kernel, q);
}

/// The general real-time form: appends each run's k and v to its cache, and lets its rows of q attend to what
/// the mask shows them of that cache. If it throws, the caches are as they were.
template <Dense Q, Dense K, Dense V, Real Scalar, Writable Out>
void attention(const Q& q, const K& k, const V& v, Runs<KvCache<Scalar>> runs, Out&& out,
               Workspace& workspace, const AttentionMask& mask) {
  detail::validate_queries(q, runs, out, mask);
  if (runs.empty()) return;
  require_shape(k, q.rows(), runs.front().cache->kv_heads() * runs.front().cache->head_dim(), "k");
  if constexpr (Tuned<Scalar>) {
    if (auto* recorder = workspace.recorder<Scalar>()) [[unlikely]] {
      const auto in = [](const auto& x) { return detail::recorded<Scalar>(x, "attention"); };
      return recorder->attention(in(q), in(k), in(v), runs, mask,
                                 detail::recorded_target<Scalar>(out, "attention"));
    }
  }
  append(k, v, runs, workspace);
  try {
    cached_attention(q, runs, out, workspace, mask);
  } catch (...) {
    for (const auto& [cache, rows] : runs) cache->truncate(cache->length() - rows);
    throw;
  }
}

/// Adds to `gradients`, for whole sequences of these `lengths`, one below another. Holds no matrix of scores.
template <Tuned Scalar>
void attention_backward(const Qkv<View<const Scalar>>& x, View<const Scalar> dy,
                        std::span<const Index> lengths, Index head_dim, const AttentionMask& mask,
                        const Qkv<View<Scalar>>& gradients, Workspace& workspace) {
  validate(mask.options);
  detail::require_groups_of_heads(x.q.cols(), x.k.cols(), head_dim);
  std::vector<Index> firsts{0};
  for (const Index length : lengths) {
    require_in_range(length, 0, kMaxPositions, "a sequence's length");
    firsts.push_back(firsts.back() + length);
  }
  for (const View<const Scalar>& each : {x.q, dy, View<const Scalar>(gradients.q)})
    require_shape(each, firsts.back(), x.q.cols(), "q, dy or the gradient of q");
  for (const View<const Scalar>& each :
       {x.k, x.v, View<const Scalar>(gradients.k), View<const Scalar>(gradients.v)})
    require_shape(each, firsts.back(), x.k.cols(), "k, v or the gradient of either");
  if (lengths.empty()) return;

  // An item is one KV head of one sequence. Each thread has memory for one, and takes neighbouring
  // ones, whose rows are likely in its cache.
  const Index kv_heads = x.k.cols() / head_dim;
  const Index group_width = x.q.cols() / kv_heads;
  const Index items = std::ssize(lengths) * kv_heads;
  const Index longest = (std::ranges::max)(lengths);
  Scratch scratch(workspace);
  std::vector<detail::AttendBackward<Scalar>> workers;
  while (std::ssize(workers) < (std::min)(items, Index{workspace.threads()}))
    workers.emplace_back(head_dim, longest, mask, scratch);
  workspace.for_each(std::ssize(workers), dy.size() * longest / 8, [&](Index worker) {
    const auto start_of = [&](Index each) { return items * each / std::ssize(workers); };
    for (Index item = start_of(worker); item < start_of(worker + 1); ++item) {
      const std::size_t sequence = to_size(item / kv_heads);
      const auto part = [&](const auto& all, Index width) {
        return all.slice(firsts[sequence], lengths[sequence]).columns(item % kv_heads * width, width);
      };
      workers[to_size(worker)].run(
          {part(x.q, group_width), part(x.k, head_dim), part(x.v, head_dim)}, part(dy, group_width),
          {part(gradients.q, group_width), part(gradients.k, head_dim), part(gradients.v, head_dim)});
    }
  });
}

/// A whole sequence at once.
template <Dense Q, Dense K, Dense V>
Matrix<typename Q::Scalar> attention(const Q& q, const K& k, const V& v, Index head_dim,
                                     const AttentionMask& mask, ThreadPool* pool = nullptr) {
  using Cache = KvCache<Wide<typename Q::Scalar>>;
  require(head_dim > 0 && k.cols() > 0 && k.cols() % head_dim == 0, "k has {} columns, not whole heads of {}",
          k.cols(), head_dim);
  Cache cache(k.cols() / head_dim, head_dim);
  const Run<Cache> run{&cache, q.rows()};
  Matrix<typename Q::Scalar> out(q.rows(), q.cols());
  Workspace workspace(pool);
  attention(q, k, v, Runs<Cache>(&run, 1), out, workspace, mask);
  return out;
}

/// A whole sequence, in which each row attends to all up to its own.
template <Dense Q, Dense K, Dense V>
Matrix<typename Q::Scalar> causal_attention(const Q& q, const K& k, const V& v, Index head_dim,
                                            const AttentionOptions& options = {},
                                            ThreadPool* pool = nullptr) {
  return attention(q, k, v, head_dim, {options}, pool);
}

/// The real-time form for one sequence.
template <Dense Q, Dense K, Dense V, Real Scalar, Writable Out>
void causal_attention(const Q& q, const K& k, const V& v, KvCache<Scalar>& cache, Out&& out,
                      Workspace& workspace, const AttentionOptions& options = {}) {
  const Run<KvCache<Scalar>> run{&cache, q.rows()};
  attention(q, k, v, Runs<KvCache<Scalar>>(&run, 1), out, workspace, {options});
}

/// Continues the sequence in `cache`.
template <Dense Q, Dense K, Dense V, Real Scalar>
Matrix<typename Q::Scalar> causal_attention(const Q& q, const K& k, const V& v, KvCache<Scalar>& cache,
                                            const AttentionOptions& options = {},
                                            ThreadPool* pool = nullptr) {
  Matrix<typename Q::Scalar> out(q.rows(), q.cols());
  Workspace workspace(pool);
  causal_attention(q, k, v, cache, out, workspace, options);
  return out;
}

}  // namespace gyre
