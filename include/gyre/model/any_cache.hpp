#pragma once

#include <algorithm>
#include <any>
#include <utility>

#include "gyre/layers/mixer.hpp"

namespace gyre::detail {

/// A mixer's cache of any type, or none, behind the few operations that sequences need of it.
class AnyCache {
 public:
  AnyCache() = default;
  template <class Cache>
  AnyCache(std::in_place_t /*tag*/, Cache cache)
      : cache_(std::move(cache)), operations_(&kOperations<Cache>) {}

  AnyCache(const AnyCache&) = default;
  AnyCache(AnyCache&&) noexcept = default;
  AnyCache& operator=(AnyCache&&) noexcept = default;
  ~AnyCache() = default;

  /// A cache of the same type is assigned to, so that it can keep its memory.
  AnyCache& operator=(const AnyCache& other) {
    if (!cache_.has_value() || !other.cache_.has_value() || operations_ != other.operations_)
      return *this = AnyCache(other);
    operations_->assign(cache_, other.cache_);
    return *this;
  }

  template <class Cache>
  [[nodiscard]] auto& as(this auto& self) {
    auto* cache = std::any_cast<Cache>(&self.cache_);
    require(cache != nullptr, "the cache belongs to another kind of layer");
    return *cache;
  }

  [[nodiscard]] bool is_at(Index length) const {
    return !cache_.has_value() || operations_->length(cache_) == length;
  }

  /// Keeps at most `positions`, and returns how many it kept.
  Index truncate(Index positions) {
    return cache_.has_value() ? operations_->truncate(cache_, positions) : positions;
  }
  void reserve(Index positions) {
    if (cache_.has_value()) operations_->reserve(cache_, positions);
  }
  [[nodiscard]] Index capacity() const {
    return cache_.has_value() ? operations_->capacity(cache_) : kMaxPositions;
  }
  [[nodiscard]] Index bytes_per_position() const {
    return cache_.has_value() ? operations_->bytes_per_position(cache_) : 0;
  }

 private:
  struct Operations {
    void (*assign)(std::any& cache, const std::any& other);
    Index (*length)(const std::any& cache);
    Index (*truncate)(std::any& cache, Index positions);
    void (*reserve)(std::any& cache, Index positions);
    Index (*capacity)(const std::any& cache);
    Index (*bytes_per_position)(const std::any& cache);
  };

  /// A cache without the last three is taken to need no more memory as it goes.
  template <class Cache>
  struct OperationsOn {
    static void assign(std::any& cache, const std::any& other) {
      std::any_cast<Cache&>(cache) = std::any_cast<const Cache&>(other);
    }
    static Index length(const std::any& cache) { return std::any_cast<const Cache&>(cache).length(); }
    static Index truncate(std::any& any, Index positions) {
      auto& cache = std::any_cast<Cache&>(any);
      if (positions < cache.length()) cache.truncate(positions);
      return cache.length();
    }
    static void reserve([[maybe_unused]] std::any& cache, [[maybe_unused]] Index positions) {
      if constexpr (requires(Cache own) { own.reserve(Index{}); })
        std::any_cast<Cache&>(cache).reserve(positions);
    }
    static Index capacity([[maybe_unused]] const std::any& cache) {
      if constexpr (requires(Cache own) { own.capacity(); })
        return std::any_cast<const Cache&>(cache).capacity();
      return kMaxPositions;
    }
    static Index bytes_per_position([[maybe_unused]] const std::any& cache) {
      if constexpr (requires(Cache own) { own.bytes_per_position(); })
        return std::any_cast<const Cache&>(cache).bytes_per_position();
      return 0;
    }
  };

  template <class Cache, class On = OperationsOn<Cache>>
  static constexpr Operations kOperations{On::assign,  On::length,   On::truncate,
                                          On::reserve, On::capacity, On::bytes_per_position};

  std::any cache_;
  const Operations* operations_ = nullptr;
};

}  // namespace gyre::detail
