#pragma once

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "gyre/model/any_cache.hpp"

namespace gyre {

template <Real Scalar>
class Transformer;

namespace detail {

/// Caches that hold the same positions of one sequence. A Part is an AnyCache or another such group.
template <class Part>
struct CacheGroup {
  std::vector<Part> parts;

  /// Keeps at most `positions`, and returns how many it kept. Where one part goes further back, all do.
  Index truncate(Index positions) {
    Index kept = positions;
    do {
      positions = kept;
      for (Part& part : parts) kept = (std::min)(kept, part.truncate(kept));
    } while (kept < positions);
    return kept;
  }

  void clear() { truncate(0); }

  /// Whether every cache is at this length.
  [[nodiscard]] bool is_at(Index length) const {
    return std::ranges::all_of(parts, [=](const Part& part) { return part.is_at(length); });
  }

  void reserve(Index positions) {
    for (Part& part : parts) part.reserve(positions);
  }

  [[nodiscard]] Index capacity() const {
    Index least = kMaxPositions;
    for (const Part& part : parts) least = (std::min)(least, part.capacity());
    return least;
  }

  [[nodiscard]] Index bytes_per_position() const {
    Index bytes = 0;
    for (const Part& part : parts) bytes += part.bytes_per_position();
    return bytes;
  }
};

}  // namespace detail

/// What a block remembers of one sequence: a cache for each branch whose mixer has one. It has `clear()`,
/// `reserve(n)`, `capacity()`, and `truncate(n)`, which returns the length that it kept.
using BlockCache = detail::CacheGroup<detail::AnyCache>;

/// What a model remembers of one sequence: its tokens, and a BlockCache for each layer. Not for two threads
/// at once. A copy shares its attention's pages until one side writes.
template <Real Scalar>
class SequenceCache {
 public:
  SequenceCache(const SequenceCache& other) : layers_(other.layers_), computed_(other.computed_) {
    tokens_.reserve(other.tokens_.capacity());
    tokens_.append_range(other.tokens_);
  }
  SequenceCache(SequenceCache&& other) noexcept { *this = std::move(other); }
  SequenceCache& operator=(SequenceCache&& other) noexcept {
    layers_ = std::exchange(other.layers_, {});
    tokens_ = std::exchange(other.tokens_, {});
    computed_ = std::exchange(other.computed_, 0);
    return *this;
  }
  ~SequenceCache() = default;

  /// Allocates nothing where there is room. If it throws, this cache is empty.
  SequenceCache& operator=(const SequenceCache& other) {
    if (this == &other) return *this;
    try {
      layers_ = other.layers_;
      reserve_tokens(other.length());
    } catch (...) {
      clear();
      throw;
    }
    tokens_ = other.tokens_;
    computed_ = other.computed_;
    return *this;
  }

  [[nodiscard]] Index length() const { return std::ssize(tokens_); }

  /// How many of the tokens the layers hold. That is all of them, unless a recurrent state has gone further
  /// back than it was asked to; then the next step computes the others again first.
  [[nodiscard]] Index computed() const { return computed_; }

  [[nodiscard]] Index capacity() const {
    return (std::min)(layers_.capacity(), static_cast<Index>(tokens_.capacity()));
  }
  [[nodiscard]] Index bytes_per_position() const { return layers_.bytes_per_position(); }

  /// The cache of one mixer, such as `of<KvCache<float>>(layer)`. Throws if that has another type.
  template <MixerCache Cache>
  [[nodiscard]] const Cache& of(Index layer, Index branch = 0) const {
    require_in_range(layer, 0, std::ssize(layers_.parts) - 1, "the layer");
    const auto& branches = layers_.parts[to_size(layer)].parts;
    require_in_range(branch, 0, std::ssize(branches) - 1, "the branch");
    return branches[to_size(branch)].template as<Cache>();
  }

  void reserve(Index positions) {
    require_in_range(positions, 0, kMaxPositions, "the cache's length");
    layers_.reserve(positions);
    reserve_tokens(positions);
  }

  /// Keeps the first `positions`.
  void truncate(Index positions) {
    require_in_range(positions, 0, length(), "the length to truncate to");
    tokens_.resize(to_size(positions));
    computed_ = layers_.truncate((std::min)(computed_, positions));
  }
  void clear() { truncate(0); }

 private:
  friend class Transformer<Scalar>;

  /// From empty layers, which have room for `positions`.
  SequenceCache(std::vector<BlockCache> layers, Index positions) : layers_{std::move(layers)} {
    reserve_tokens(positions);
  }

  /// No KvCache has more room than this gives.
  void reserve_tokens(Index positions) {
    if (positions > 0) tokens_.reserve(std::bit_ceil(to_size((std::max)(positions, detail::kSmallestPage))));
  }

  detail::CacheGroup<BlockCache> layers_;
  std::vector<Token> tokens_;
  Index computed_ = 0;  // the layers run ahead of this only during a step
};

/// One sequence for each row of a batch.
template <Real Scalar>
using Cache = std::vector<SequenceCache<Scalar>>;

}  // namespace gyre
