#pragma once

#include <type_traits>
#include <utility>

#include "gyre/core/format.hpp"
#include "gyre/core/matrix.hpp"

// Eigen's tensors, seen as matrices. Their module is slow to compile, so only its users include it.

namespace Eigen {
template <class Scalar, int Rank, int Options, class IndexType>
class Tensor;
}

namespace gyre {

/// An Eigen::Tensor, TensorFixedSize or TensorMap.
template <class T>
concept TensorLike = Real<std::remove_const_t<typename T::Scalar>> && requires(const T& x) {
  T::NumIndices;
  x.dimension(0);
  x.data();
};

namespace detail {

template <TensorLike T>
inline constexpr int kOrderOf =
    static_cast<int>(T::Layout) == Eigen::RowMajor ? Eigen::RowMajor : Eigen::ColMajor;

/// A tensor as [all its leading indices, its last], without a copy. Anything else as it is.
template <class T>
decltype(auto) as_matrix(T& x) {
  if constexpr (TensorLike<std::remove_const_t<T>>) {
    static_assert(T::NumIndices > 0, "a tensor of rank 0 has no features");
    using Plain = Eigen::Matrix<std::remove_const_t<typename T::Scalar>, Eigen::Dynamic, Eigen::Dynamic,
                                kOrderOf<std::remove_const_t<T>> | Eigen::DontAlign>;
    const auto cols = static_cast<Index>(x.dimension(T::NumIndices - 1));
    const Index rows = cols > 0 ? static_cast<Index>(x.size()) / cols : 0;
    return Eigen::Map<std::conditional_t<std::is_const_v<T>, const Plain, Plain>>(x.data(), rows, cols);
  } else {
    return x;
  }
}

/// An uninitialised tensor or matrix of x's shape and scalar type.
template <class X>
auto like(const X& x) {
  if constexpr (TensorLike<X>) {
    using Result = Eigen::Tensor<std::remove_const_t<typename X::Scalar>, X::NumIndices,
                                 kOrderOf<X> | Eigen::DontAlign, Index>;
    return [&]<std::size_t... Axes>(std::index_sequence<Axes...> /*axes*/) {
      return Result(static_cast<Index>(x.dimension(Axes))...);
    }(std::make_index_sequence<X::NumIndices>{});
  } else {
    return Matrix<typename X::Scalar>(x.rows(), x.cols());
  }
}

}  // namespace detail
}  // namespace gyre
