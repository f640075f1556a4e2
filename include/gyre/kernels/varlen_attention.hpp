#pragma once

#include <algorithm>
#include <atomic>
#include <numeric>
#include <span>

#include "gyre/kernels/attention.hpp"

// Attention within whole sequences of any lengths, one below another, with no padding and no cache.
// `reference::attention` is its definition.

namespace gyre {
namespace detail {

/// The keys and values of one head of one sequence, paged as in a KvCache, in memory that is lent. Laid out
/// just before their queries come, they are still in the CPU's cache then.
template <class Scalar>
class HeadPages {
 public:
  static Index bytes_for(Index positions, Index head_dim) {
    return round_up(positions, kPage) *
           HeadPage<Scalar>{nullptr, head_dim, kPage, false}.bytes_per_position();
  }

  /// k and v are [length, head_dim].
  HeadPages(std::byte* memory, const View<const Scalar>& k, const View<const Scalar>& v)
      : memory_(memory), head_dim_(k.cols()), length_(k.rows()) {
    for (Index first = 0; first < length_; first += kPanelWidth) {
      const HeadPage<Scalar> to = page(first, 0);
      const Index count = (std::min)(kPanelWidth, length_ - first);
      if (count < kPanelWidth) to.clear_panel(first % kPage);
      dispatch(AppendJob<Scalar>{to, first % kPage, count, k.row_data(first), k.outerStride(),
                                 v.row_data(first), v.outerStride()});
    }
  }

  [[nodiscard]] static Index kv_heads() { return 1; }
  [[nodiscard]] static CacheFormat format() { return CacheFormat::full; }
  [[nodiscard]] Index head_dim() const { return head_dim_; }
  [[nodiscard]] Index length() const { return length_; }
  [[nodiscard]] HeadPage<Scalar> page(Index position, Index /*head*/) const {
    return {memory_ + bytes_for(position - position % kPage, head_dim_), head_dim_, kPage, false};
  }

 private:
  std::byte* memory_;
  Index head_dim_;
  Index length_;
};

/// One KV head of one sequence, and the query heads that share it. `out` lies apart from the inputs.
template <class Scalar>
void attend_head(const Qkv<View<const Scalar>>& x, const AttentionMask& mask, const View<const Scalar>& bias,
                 View<Scalar> out, [[maybe_unused]] std::byte* memory) {
  if constexpr (Tuned<Scalar>) {
    const HeadPages<Scalar> pages(memory, x.k, x.v);
    const SequenceQueries<Scalar, HeadPages<Scalar>> sequence{pages, mask, x.q, nullptr, out, bias};
    const Index count = x.q.rows() * sequence.group();
    for (Index first = 0; first < count; first += kQueryBlock)
      sequence.attend_block(0, first, (std::min)(kQueryBlock, count - first));
  } else {
    out = reference::attention(x.q, x.k, x.v, x.k.cols(), mask, bias);
  }
}

/// An item of work is one KV head of one sequence. Each thread has memory for one.
template <class Scalar>
void attend_sequences(const Qkv<View<const Scalar>>& x, std::span<const Index> lengths, Index head_dim,
                      const AttentionMask& mask, const View<const Scalar>& bias, const View<Scalar>& out,
                      Workspace& workspace) {
  const Index kv_heads = x.k.cols() / head_dim;
  const Index group = x.q.cols() / x.k.cols();
  const Index longest = (std::ranges::max)(lengths);
  const Index bytes = HeadPages<Scalar>::bytes_for(longest, head_dim);
  Scratch scratch(workspace);
  std::byte* memory = scratch.array<std::byte>(workspace.threads() * bytes).data();
  const std::span firsts = scratch.array<Index>(std::ssize(lengths));
  std::exclusive_scan(lengths.begin(), lengths.end(), firsts.begin(), Index{0});

  std::atomic<Index> next = 0;
  workspace.for_each(workspace.threads(), out.size() * (longest + 32) / 16, [&](Index worker) {
    for (Index item = next++; item < std::ssize(lengths) * kv_heads; item = next++) {
      const std::size_t sequence = to_size(item / kv_heads);
      const Index head = item % kv_heads;
      const auto part = [&](const auto& all, Index width) {
        return all.slice(firsts[sequence], lengths[sequence]).columns(head * width, width);
      };
      attend_head<Scalar>({part(x.q, group * head_dim), part(x.k, head_dim), part(x.v, head_dim)}, mask,
                          bias.size() > 0 ? bias.slice(head * group, group) : bias,
                          part(out, group * head_dim), memory + worker * bytes);
    }
  });
}

}  // namespace detail

/// The rows are sequences of these `lengths`. A `bias` is [heads, 2 * reach - 1], for a reach that no
/// sequence exceeds; its column reach - 1 + d is added to the score of a key d positions ahead of the query.
template <Dense Q, Dense K, Dense V, Writable Out>
void varlen_attention(const Q& q, const K& k, const V& v, std::span<const Index> lengths, Index head_dim,
                      Out&& out, Workspace& workspace, const AttentionMask& mask,
                      View<const Wide<typename Q::Scalar>> bias = {}) {
  using Scalar = Wide<typename Q::Scalar>;
  require(!workspace.records(), "varlen_attention has no backward pass");
  validate(mask.options);
  validate_lengths(lengths, q.rows());
  detail::require_groups_of_heads(q.cols(), k.cols(), head_dim);
  require_shape(k, q.rows(), k.cols(), "k");
  require_shape(v, q.rows(), k.cols(), "v");
  require_shape(out, q.rows(), q.cols(), "out");
  if (q.rows() == 0) return;
  if (bias.size() > 0) {
    const Index reach = (std::max)(divide_up(bias.cols(), 2), (std::ranges::max)(lengths));
    require_shape(bias, q.cols() / head_dim, 2 * reach - 1, "the bias");
  }
  const auto kernel = [&](const View<Scalar>& result, const View<const Scalar>& queries) {
    Scratch scratch(workspace);
    const auto apart = [&](const auto& x) {
      return detail::apart_from(result, detail::rows_of<Scalar>(x, scratch), scratch);
    };
    detail::attend_sequences<Scalar>({queries, apart(k), apart(v)}, lengths, head_dim, mask, bias, result,
                                     workspace);
  };
  detail::on_rows<Scalar>(workspace, out, kernel, q);
}

}  // namespace gyre
