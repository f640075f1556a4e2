#pragma once

#include <memory>
#include <utility>

namespace gyre::detail {

/// An immutable value that copies share. A move is a copy, so its holder stays whole when it is moved from.
template <class T>
class Shared {
 public:
  Shared() = default;  // holds none
  explicit Shared(T value) : value_(std::make_shared<const T>(std::move(value))) {}
  Shared(const Shared&) = default;
  Shared& operator=(const Shared&) = default;

  explicit operator bool() const { return value_ != nullptr; }
  const T& operator*() const { return *value_; }
  const T* operator->() const { return value_.get(); }

 private:
  std::shared_ptr<const T> value_;
};

}  // namespace gyre::detail
