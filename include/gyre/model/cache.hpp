#pragma once

#include <utility>
#include <vector>

#include "gyre/kernels/kv_cache.hpp"

namespace gyre {

template <class Scalar>
class Transformer;

/// What a model remembers of one sequence: a KvCache for each layer. Not for two threads at once.
template <class Scalar>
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
  [[nodiscard]] Index capacity() const { return layers_.empty() ? kMaxPositions : layers_.back().capacity(); }
  [[nodiscard]] const std::vector<KvCache<Scalar>>& layers() const { return layers_; }

  void reserve(Index positions) {
    for (KvCache<Scalar>& layer : layers_) layer.reserve(positions);
  }

  /// Keeps the first `positions`, and all the capacity.
  void truncate(Index positions) {
    require_in_range(positions, 0, length_, "the length to truncate to");
    for (KvCache<Scalar>& layer : layers_) layer.truncate(positions);
    length_ = positions;
  }
  void clear() { truncate(0); }

 private:
  friend class Transformer<Scalar>;

  /// From empty layers.
  explicit SequenceCache(std::vector<KvCache<Scalar>> layers) : layers_(std::move(layers)) {}

  std::vector<KvCache<Scalar>> layers_;
  Index length_ = 0;  // the layers run ahead of this only during a step
};

/// One sequence for each row of a batch.
template <class Scalar>
using Cache = std::vector<SequenceCache<Scalar>>;

}  // namespace gyre
