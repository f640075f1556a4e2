#pragma once

#include <memory>

#include "gyre/core/error.hpp"
#include "gyre/generate/sequence.hpp"

namespace gyre {

template <class Scalar>
class Session;

namespace detail {

/// Refers to a session wherever it is moved, and knows when it is gone.
template <class Scalar>
class SessionLink {
 public:
  SessionLink(Session<Scalar>& session) : sequence_(session.sequence()) {}

  Sequence<Scalar>& operator*() const {
    const std::shared_ptr sequence = sequence_.lock();
    require(sequence != nullptr, "this generation or chat has been moved from, or its session is destroyed");
    return *sequence;
  }
  Sequence<Scalar>* operator->() const { return &**this; }

 private:
  std::weak_ptr<Sequence<Scalar>> sequence_;
};

}  // namespace detail
}  // namespace gyre
