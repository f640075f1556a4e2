#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "gyre/kernels/attention_options.hpp"
#include "gyre/kernels/kv_cache.hpp"
#include "gyre/kernels/run.hpp"

// Shares attention among threads, for rows whose keys and values are already in their caches.

namespace gyre::detail {

/// Queries that go through the cache together, so that they share each page that they fetch.
inline constexpr Index kQueryBlock = 48;

/// The queries of one sequence. Its rows are the last positions of the cache.
template <class Scalar, class Cache = KvCache<Scalar>>
struct SequenceQueries {
  const Cache& cache;
  const AttentionMask& mask;
  View<const Scalar> q;
  std::int16_t* mantissas;  // [rows, heads, head_dim padded], against a rounded cache
  View<Scalar> out;
  View<const Scalar> bias = {};  // as `varlen_attention` takes it

  [[nodiscard]] bool rounded() const { return cache.format() == CacheFormat::f16; }

  /// How many query heads share a KV head.
  [[nodiscard]] Index group() const { return q.cols() / (cache.head_dim() * cache.kv_heads()); }

  /// Sets up the queries of one KV head from the `first` on, counted by row and then by head.
  void prepare(Index kv_head, Index first, std::span<Query<Scalar>> queries) const {
    const Index head_dim = cache.head_dim();
    const Index heads = group();
    const auto scale = static_cast<Scalar>(mask.options.scale_for(head_dim));
    const Index padded = rounded() ? round_up(head_dim, kWidthStep) : 0;
    Index row = first / heads;
    Index member = first % heads;
    for (Query<Scalar>& query : queries) {
      const Index head = kv_head * heads + member;
      const Index position = cache.length() - q.rows() + row;
      query = {.features = q.row_data(row) + head * head_dim,
               .mantissas = mantissas + (row * heads * cache.kv_heads() + head) * padded,
               .out = out.row_data(row) + head * head_dim,
               .first = mask.first_seen(position),
               .end = mask.end_seen(position, cache.length()),
               .bias = bias.size() > 0 ? bias.row_data(head) + bias.cols() / 2 - position : nullptr,
               .scale = scale,
               .peak = 0,
               .total = 0,
               .to_mantissas = 1};
      member = member + 1 < heads ? member + 1 : 0;
      if (member == 0) ++row;
    }
    if constexpr (std::is_same_v<Scalar, float>) {
      if (rounded()) dispatch(Lossy<RoundQueriesJob<float>>{{queries, head_dim}});
    }
  }

  void attend_page(Index kv_head, Index first_position, std::span<Query<Scalar>> queries) const {
    dispatch(AttendJob<Scalar>{queries, cache.page(first_position, kv_head), first_position,
                               static_cast<Scalar>(mask.options.soft_cap.value_or(0))},
             rounded());
  }

  void attend_block(Index kv_head, Index first, Index count) const {
    std::array<Query<Scalar>, kQueryBlock> storage;
    const std::span queries(storage.data(), to_size(count));
    prepare(kv_head, first, queries);
    for (Index page = queries.front().first / kPage; page * kPage < queries.back().end; ++page) {
      attend_page(kv_head, page * kPage, queries);
    }
  }
};

/// For a few rows against a long cache, whose heads alone would not keep the threads evenly busy: attends to
/// every page apart, then merges the pages in order, which gives the same bits.
/// `parts` and `means` are scratch: queries, and a row of output for each.
template <class Scalar>
void attend_by_pages(const SequenceQueries<Scalar>& sequence, std::span<Query<Scalar>> parts,
                     View<Scalar> means, const Workspace& workspace) {
  const KvCache<Scalar>& cache = sequence.cache;
  const Index heads = cache.kv_heads();
  const Index count = sequence.q.rows() * sequence.group();
  // Slot h has the queries of KV head h; each later one, copies of them for one page.
  const auto slot = [&](Index index) { return parts.subspan(to_size(index * count), to_size(count)); };
  for (Index head = 0; head < heads; ++head) sequence.prepare(head, 0, slot(head));

  const Index room = std::ssize(parts) / (heads * count) - 1;  // in pages
  const Index end = divide_up(cache.length(), kPage);
  const Index cycles = (count + 4) * (std::min)(cache.length(), kPage) * cache.head_dim() / 16;
  for (Index first = parts.front().first / kPage; first < end; first += room) {
    const Index pages = (std::min)(room, end - first);
    workspace.for_each(heads * pages, cycles, [&](Index item) {
      Index row = item * count;
      std::transform(slot(item % heads).begin(), slot(item % heads).end(), slot(heads + item).begin(),
                     [&](Query<Scalar> query) {
                       query.out = means.row_data(row++);
                       query.total = 0;
                       return query;
                     });
      sequence.attend_page(item % heads, (first + item / heads) * kPage, slot(heads + item));
    });
    workspace.for_each(heads, pages * count * 50, [&](Index head) {
      for (Index item = head; item < heads * pages; item += heads) {
        dispatch(MergeJob<Scalar>{slot(head), slot(heads + item).data(), cache.head_dim()});
      }
    });
  }
}

/// The runs' caches are of one shape. `out` lies apart from q.
template <class Scalar>
void attend(const View<const Scalar>& q, Runs<KvCache<Scalar>> runs, const AttentionMask& mask,
            const View<Scalar>& out, Workspace& workspace) {
  if (q.rows() == 0) return;
  const KvCache<Scalar>& any = *runs.front().cache;
  const Index heads = q.cols() / any.head_dim();
  const Index group = heads / any.kv_heads();
  Scratch scratch(workspace);
  Index padded_width = 0;  // the caches may differ in format
  for (const auto& run : runs) {
    if (run.cache->format() == CacheFormat::f16) padded_width = heads * round_up(any.head_dim(), kWidthStep);
  }
  std::int16_t* mantissas = scratch.array<std::int16_t>(q.rows() * padded_width).data();
  if (workspace.threads() > 1) {
    // Taken whether used or not, so that a decoding step needs no scratch that its prompt did not.
    const std::span parts =
        scratch.array<Query<Scalar>>((std::max)(Index{1024}, 2 * any.kv_heads() * kQueryBlock));
    const View<Scalar> means = scratch.matrix<Scalar>(std::ssize(parts), any.head_dim());
    if (runs.size() == 1 && q.rows() * group <= kQueryBlock && any.length() > kPage) {
      return attend_by_pages<Scalar>({any, mask, q, mantissas, out}, parts, means, workspace);
    }
  }

  // An item of work is one block of the queries that share a KV head.
  const Index block = (std::min)(kQueryBlock, divide_up(q.rows() * heads, workspace.threads()));
  Index count = 0;
  Index cycles = 0;
  for (const auto& [cache, rows] : runs) {
    count += any.kv_heads() * divide_up(rows * group, block);
    cycles += (rows + 1) * (cache->length() + 32) * q.cols() / 16;
  }
  // Items are numbered through all the runs; `begin` and `end` count from the current run's first.
  workspace.parallel(count, cycles / count, [&](Index begin, Index end) {
    Index row = 0;
    for (auto run = runs.begin(); end > 0; row += run->rows, ++run) {
      const Index blocks = divide_up(run->rows * group, block);
      const Index items = any.kv_heads() * blocks;
      for (Index item = (std::max)(begin, Index{0}); item < (std::min)(end, items); ++item) {
        const SequenceQueries<Scalar> sequence{*run->cache, mask, q.slice(row, run->rows),
                                               mantissas + row * padded_width, out.slice(row, run->rows)};
        const Index first = (blocks - 1 - item % blocks) * block;  // the longest work first
        sequence.attend_block(item / blocks, first, (std::min)(block, run->rows * group - first));
      }
      begin -= items;
      end -= items;
    }
  });
}

}  // namespace gyre::detail
