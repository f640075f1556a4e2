#pragma once

#include <iterator>
#include <optional>
#include <utility>

#include "gyre/core/types.hpp"

namespace gyre::detail {

/// An input iterator over what `Source::next()` returns, up to its first empty std::optional.
template <class Source, class Value>
class NextIterator {
 public:
  using value_type = Value;
  using difference_type = Index;

  explicit NextIterator(Source& source) : source_(&source) { ++*this; }

  const Value& operator*() const { return value_; }
  NextIterator& operator++() {
    std::optional<Value> next = source_->next();
    ended_ = !next;
    if (next) value_ = std::move(*next);
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const { return ended_; }

 private:
  Source* source_;
  Value value_{};
  bool ended_ = false;
};

}  // namespace gyre::detail
