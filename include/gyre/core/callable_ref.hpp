#pragma once

#include <utility>

namespace gyre::detail {

template <class Signature>
class CallableRef;

/// Refers to a callable of any type, so that what calls it is compiled once. C++26 has this as function_ref.
template <class Result, class... Arguments>
class CallableRef<Result(Arguments...)> {
 public:
  CallableRef() = default;
  template <class Callable>
  CallableRef(const Callable& callable) : callable_(&callable), call_(call_as<Callable>) {}

  Result operator()(Arguments... arguments) const {
    return call_(callable_, std::forward<Arguments>(arguments)...);
  }

 private:
  template <class Callable>
  static Result call_as(const void* callable, Arguments... arguments) {
    return (*static_cast<const Callable*>(callable))(std::forward<Arguments>(arguments)...);
  }

  const void* callable_ = nullptr;
  Result (*call_)(const void* callable, Arguments... arguments) = nullptr;
};

}  // namespace gyre::detail
