#pragma once

#include <algorithm>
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

/// What a model remembers of one sequence: a BlockCache for each layer. Not for two threads at once.
/// A copy shares its attention's pages until one side writes.
template <Real Scalar>
class SequenceCache {
 public:
  SequenceCache(const SequenceCache&) = default;
  SequenceCache(SequenceCache&& other) noexcept { *this = std::move(other); }
  SequenceCache& operator=(SequenceCache&& other) noexcept {
    layers_ = std::exchange(other.layers_, {});
    length_ = std::exchange(other.length_, 0);
    return *this;
  }
  ~SequenceCache() = default;

  /// Allocates nothing where there is room. If it throws, this cache is empty.
  SequenceCache& operator=(const SequenceCache& other) {
    if (this == &other) return *this;
    try {
      layers_ = other.layers_;
    } catch (...) {
      clear();
      throw;
    }
    length_ = other.length_;
    return *this;
  }

  [[nodiscard]] Index length() const { return length_; }
  [[nodiscard]] Index capacity() const { return layers_.capacity(); }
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
  }

  /// Keeps the first `positions`; fewer if a mixer cannot go back to there, which gyre's own always can.
  void truncate(Index positions) {
    require_in_range(positions, 0, length_, "the length to truncate to");
    length_ = layers_.truncate(positions);
  }
  void clear() { truncate(0); }

 private:
  friend class Transformer<Scalar>;

  /// From empty layers.
  explicit SequenceCache(std::vector<BlockCache> layers) : layers_{std::move(layers)} {}

  detail::CacheGroup<BlockCache> layers_;
  Index length_ = 0;  // the layers run ahead of this only during a step
};

/// One sequence for each row of a batch.
template <Real Scalar>
using Cache = std::vector<SequenceCache<Scalar>>;

}  // namespace gyre
