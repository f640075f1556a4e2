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

/// Whether nothing else points to what this does, so that it may be written to.
template <class T>
bool is_sole_owner(const std::shared_ptr<T>& pointer) {
  if (pointer.use_count() != 1) return false;
  // That count is read with no ordering. Dropping a reference puts this thread after those that dropped
  // theirs.
  std::shared_ptr(pointer).reset();
  return true;
}

}  // namespace gyre::detail
