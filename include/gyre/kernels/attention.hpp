#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>

#include "gyre/core/finite.hpp"
#include "gyre/kernels/kv_cache.hpp"
#include "gyre/kernels/softmax.hpp"

// q is [rows, heads * head_dim]; k and v are [rows, kv_heads * head_dim]. Consecutive query heads share a
// KV head. Rotate q and k first, if they are to be rotated.

namespace gyre {

struct AttentionOptions {
  std::optional<Index> window = {};  // a token sees this many, itself included
  std::optional<double> scale = {};  // of the scores; empty: 1 / sqrt(head_dim)

  [[nodiscard]] double scale_for(Index head_dim) const {
    return scale.value_or(1 / std::sqrt(static_cast<double>(head_dim)));
  }
  [[nodiscard]] Index first_seen_from(Index position) const {
    return window ? (std::max)(position + 1 - *window, Index{0}) : 0;
  }
};

inline void validate(const AttentionOptions& options) {
  if (options.window)
    require(*options.window > 0, "the attention window must be positive, not ", *options.window);
  if (options.scale) require_positive(*options.scale, "the attention scale");
}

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

/// Consecutive rows that belong to one sequence.
template <class Scalar>
struct Run {
  KvCache<Scalar>* cache;
  Index rows;
};

namespace detail {

/// Queries that go through the cache together, so that they share each page that they fetch.
inline constexpr Index kQueryBlock = 48;

/// Attends with queries [begin, end) of one KV head, counted by row and then by head. The rows of q are the
/// cache's last positions.
template <class Scalar>
void attend_block(View<const Scalar> q, const KvCache<Scalar>& cache, const AttentionOptions& options,
                  Index kv_head, Index begin, Index end, View<std::int16_t> mantissas, View<Scalar> out) {
  const Index head_dim = cache.head_dim();
  const Index group = q.cols() / head_dim / cache.kv_heads();
  std::array<Query<Scalar>, kQueryBlock> storage;
  const std::span queries(storage.data(), to_size(end - begin));
  const auto scale = static_cast<Scalar>(options.scale_for(head_dim));
  Index row = begin / group;
  Index member = begin % group;
  for (Query<Scalar>& query : queries) {
    const Index head = kv_head * group + member;
    const Index position = cache.length() - q.rows() + row;
    query = {.features = q.row_data(row) + head * head_dim,
             .mantissas = mantissas.row_data(row) + head * round_up(head_dim, kWidthStep),
             .out = out.row_data(row) + head * head_dim,
             .first = options.first_seen_from(position),
             .end = position + 1,
             .scale = scale,
             .peak = 0,
             .total = 0};
    member = member + 1 < group ? member + 1 : 0;
    if (member == 0) ++row;
  }
  const auto visit_pages = [&]<bool Rounded>(std::bool_constant<Rounded> /*rounded*/) {
    for (Index first = queries.front().first / kPage * kPage; first < queries.back().end; first += kPage) {
      dispatch(AttendJob<Scalar, Rounded>{queries, cache.page(first, kv_head), first});
    }
  };
  if constexpr (std::is_same_v<Scalar, float>) {
    if (cache.format() == CacheFormat::f16) {
      dispatch(RoundQueriesJob<Scalar>{queries, head_dim});
      return visit_pages(std::true_type{});
    }
  }
  visit_pages(std::false_type{});
}

/// The runs' caches are of one shape and already hold the rows' keys and values. `out` lies apart from q.
template <class Scalar>
void attend(View<const Scalar> q, std::span<const Run<Scalar>> runs, const AttentionOptions& options,
            View<Scalar> out, Workspace& workspace) {
  if (q.rows() == 0) return;
  const Index kv_heads = runs.front().cache->kv_heads();
  const Index head_dim = runs.front().cache->head_dim();
  const Index heads = q.cols() / head_dim;
  Scratch scratch(workspace);
  const auto mantissas = scratch.matrix<std::int16_t>(q.rows(), heads * round_up(head_dim, kWidthStep));
  const Index block = (std::min)(kQueryBlock, divide_up(q.rows() * heads, workspace.threads()));
  const auto queries_in = [&](const Run<Scalar>& run) { return run.rows * (heads / kv_heads); };
  Index count = 0;
  Index cycles = 0;
  for (const Run<Scalar>& run : runs) {
    count += kv_heads * divide_up(queries_in(run), block);
    cycles += (run.rows + 1) * (run.cache->length() + 32) * q.cols() / 16;
  }
  workspace.parallel(count, cycles / count, [&](Index begin, Index end) {
    Index row = 0;
    for (auto run = runs.begin(); end > 0; row += run->rows, ++run) {
      const Index blocks = divide_up(queries_in(*run), block);
      for (Index item = (std::max)(begin, Index{0}); item < (std::min)(end, kv_heads * blocks); ++item) {
        const Index first = (blocks - 1 - item % blocks) * block;  // the longest work first
        attend_block(q.slice(row, run->rows), *run->cache, options, item / blocks, first,
                     (std::min)(first + block, queries_in(*run)), mantissas.slice(row, run->rows),
                     out.slice(row, run->rows));
      }
      begin -= kv_heads * blocks;
      end -= kv_heads * blocks;
    }
  });
}

}  // namespace detail

/// The real-time form: appends k and v to the cache, and lets each row of q attend to all up to its own.
template <Dense Q, Dense K, Dense V, class Scalar, class Out>
void causal_attention(const Q& q, const K& k, const V& v, KvCache<Scalar>& cache, Out&& out,
                      Workspace& workspace, const AttentionOptions& options = {}) {
  validate(options);
  const Index kv_width = cache.kv_heads() * cache.head_dim();
  require(q.cols() > 0 && q.cols() % kv_width == 0, "q has ", q.cols(),
          " columns, not a multiple of the cache's ", kv_width);
  detail::require_shape(k, q.rows(), kv_width, "k");
  detail::require_shape(out, q.rows(), q.cols(), "out");
  const auto kernel = [&](View<Scalar> result, View<const Scalar> queries) {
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
  causal_attention(q, k, v, cache, out, workspace, options);
  return out;
}

/// A whole sequence at once.
template <Dense Q, Dense K, Dense V>
Matrix<typename Q::Scalar> causal_attention(const Q& q, const K& k, const V& v, Index head_dim,
                                            const AttentionOptions& options = {},
                                            ThreadPool* pool = nullptr) {
  require(head_dim > 0 && k.cols() % head_dim == 0, "k has ", k.cols(), " columns, not whole heads of ",
          head_dim);
  KvCache<Wide<typename Q::Scalar>> cache(k.cols() / head_dim, head_dim);
  return causal_attention(q, k, v, cache, options, pool);
}

}  // namespace gyre
