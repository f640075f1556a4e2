#pragma once

#include <format>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "gyre/core/matrix.hpp"

namespace gyre::detail {

/// scale * B A, beside a frozen weight [out, in].
template <class Scalar>
struct LowRank {
  View<const Scalar> a;  // [rank, in]
  View<const Scalar> b;  // [out, rank]
  View<Scalar> da, db;
  double scale;
};

/// What is being trained, by the names of the model's parameters. All else is a constant.
template <class Scalar>
struct Learning {
  std::map<std::string, std::span<Scalar>, std::less<>> gradients;
  std::map<std::string, LowRank<Scalar>, std::less<>> adapters;

  /// Empty for a constant.
  [[nodiscard]] std::span<Scalar> gradient(std::string_view name, std::string_view ending = "") const {
    const auto found = gradients.find(std::format("{}{}", name, ending));
    return found != gradients.end() ? found->second : std::span<Scalar>();
  }

  /// Of the Linear with this name, or null.
  [[nodiscard]] const LowRank<Scalar>* adapter(std::string_view name) const {
    const auto found = adapters.find(std::format("{}.weight", name));
    return found != adapters.end() ? &found->second : nullptr;
  }
};

}  // namespace gyre::detail
