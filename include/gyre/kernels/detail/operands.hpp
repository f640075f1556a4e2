#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/core/format.hpp"
#include "gyre/core/matrix.hpp"
#include "gyre/core/workspace.hpp"
#include "gyre/kernels/target.hpp"
#include "gyre/simd/dispatch.hpp"

// Between Eigen's expressions and the rows that the inner loops take. What already has the right type and
// order is used where it lies; the rest is copied through the workspace.

namespace gyre {

/// Any dense Eigen matrix, array, map, block or expression of floating-point numbers.
template <class T>
concept Dense = requires(const T& x) { x.matrix(); } && Real<typename T::Scalar>;

/// One of those that can be assigned to.
template <class T>
concept Writable = Dense<std::remove_cvref_t<T>> && !std::is_const_v<std::remove_reference_t<T>> &&
                   (std::remove_cvref_t<T>::Flags & Eigen::LvalueBit) != 0;

template <class T>
concept WritableOrTarget = Writable<T> || IsTarget<T>;

namespace detail {

/// In memory, with its rows or its columns each in one piece.
template <class T>
concept Strided = (T::Flags & Eigen::DirectAccessBit) != 0 && T::InnerStrideAtCompileTime == 1;

template <class T, class Scalar>
concept RowsOf = ContiguousRows<T> && std::is_same_v<typename T::Scalar, Scalar>;

/// to = from, which has its shape and does not overlap it.
template <class From, class To>
void copy(const From& from, To&& to) {
  using Target = std::remove_cvref_t<To>;
  using Scalar = typename Target::Scalar;
  if constexpr (Strided<From> && Strided<Target> && bool{From::IsRowMajor} != bool{Target::IsRowMajor} &&
                std::is_same_v<typename From::Scalar, Scalar> && Tuned<Scalar>) {
    if (to.outerSize() == 1 && from.outerStride() == 1) {
      std::copy_n(from.data(), to.size(), to.data());
    } else {
      dispatch(TransposeJob<Scalar>{from.data(), from.outerStride(), to.outerSize(), to.innerSize(),
                                    to.data(), to.outerStride()});
    }
  } else if constexpr ((RowsOf<From, Eigen::half> && RowsOf<Target, float>) ||
                       (RowsOf<From, float> && RowsOf<Target, Eigen::half>)) {
    for (Index row = 0; row < to.rows(); ++row) {  // without compiler flags, Eigen converts these one by one
      dispatch(ConvertJob<typename From::Scalar, Scalar>{from.data() + row * from.outerStride(), to.cols(),
                                                         to.data() + row * to.outerStride()});
    }
  } else if constexpr (RowsOf<From, Scalar> && ContiguousRows<Target>) {
    for (Index row = 0; row < to.rows(); ++row)
      std::copy_n(from.data() + row * from.outerStride(), to.cols(), to.data() + row * to.outerStride());
  } else {
    to.matrix().noalias() = from.matrix().template cast<Scalar>();
  }
}

template <class Scalar, Dense X>
View<const Scalar> rows_of(const X& x, Scratch& scratch) {
  if constexpr (RowsOf<X, Scalar>) {
    return x;
  } else {
    if constexpr (Strided<X> && std::is_same_v<typename X::Scalar, Scalar>) {
      if (x.rows() == 1 && x.outerStride() == 1) return view_of(x.data(), 1, x.cols());
    }
    View<Scalar> rows = scratch.matrix<Scalar>(x.rows(), x.cols());
    copy(x, rows);
    return rows;
  }
}

template <Dense X>
void require_vector(const X& x, const char* name) {
  require(x.rows() == 1 || x.cols() == 1, "{} is {} x {}, not a vector", name, x.rows(), x.cols());
}

/// The numbers of a row or a column, where they lie if they can be used there.
template <class Scalar, Dense X>
std::span<const Scalar> numbers_of(const X& x, const char* name, Scratch& scratch) {
  require_vector(x, name);
  if constexpr (Strided<X> && std::is_same_v<typename X::Scalar, Scalar>) {
    if (x.outerSize() == 1 || x.outerStride() == 1) return {x.data(), to_size(x.size())};
  }
  const std::span numbers = scratch.array<Scalar>(x.size());
  copy(x, view_of(numbers.data(), x.rows(), x.cols()));
  return numbers;
}

/// A row or a column, as a row of Scalars.
template <class Scalar, Dense X>
Matrix<Scalar> row_of(const X& x, const char* name) {
  require_vector(x, name);
  return x.matrix().template cast<Scalar>().reshaped().transpose();
}

/// Weights [in, out] as the inner loops read them. Halves stay halves.
template <class Scalar, Dense W>
WeightView weights_of(const W& w, Scratch& scratch) {
  using Stored = typename W::Scalar;
  if constexpr (Strided<W> && std::is_same_v<Wide<Stored>, Scalar>) {
    return {.data = reinterpret_cast<const std::byte*>(w.data()),
            .format = kFormatOf<Stored>,
            .layout = W::IsRowMajor ? Layout::outputs_contiguous : Layout::inputs_contiguous,
            .inputs = w.rows(),
            .outputs = w.cols(),
            .stride = w.outerStride()};
  } else {
    using Copy = std::conditional_t<std::is_same_v<Wide<Stored>, Scalar>, Stored, Scalar>;
    return weights_of<Scalar>(rows_of<Copy>(w, scratch), scratch);
  }
}

template <class A, class B>
GYRE_INLINE bool overlap(const A& a, const B& b) {
  const auto begin = [](const auto& x) { return reinterpret_cast<std::uintptr_t>(x.data()); };
  const auto end = [](const auto& x) {
    return reinterpret_cast<std::uintptr_t>(x.row_data(x.rows() - 1) + x.cols());
  };
  return a.size() > 0 && b.size() > 0 && begin(a) < end(b) && begin(b) < end(a);
}

/// Whether a kernel can write each row over the row that it came from.
enum class InPlace : bool { no, yes };

/// Calls `kernel(out, x)` on rows of Scalar. `out` may alias x.
template <class Scalar, InPlace Allowed = InPlace::no, class Out, class Kernel, Dense X>
void on_rows(Workspace& workspace, Out& out, const Kernel& kernel, const X& x) {
  Scratch scratch(workspace);
  const View<const Scalar> rows = rows_of<Scalar>(x, scratch);
  if constexpr (RowsOf<Out, Scalar>) {
    const View<Scalar> direct(out);
    const bool same = rows.data() == direct.data() && rows.outerStride() == direct.outerStride();
    if ((Allowed == InPlace::yes && same) || !overlap(rows, direct)) return kernel(direct, rows);
  }
  const View<Scalar> result = scratch.matrix<Scalar>(out.rows(), out.cols());
  kernel(result, rows);
  copy(result, out);
}

/// x's rows, copied if `out` overlaps them.
template <class Scalar>
View<const Scalar> apart_from(const View<Scalar>& out, const View<const Scalar>& x, Scratch& scratch) {
  if (!overlap(x, out)) return x;
  View<Scalar> rows = scratch.matrix<Scalar>(x.rows(), x.cols());
  copy(x, rows);
  return rows;
}

/// As `on_rows`, for a kernel that takes a Target. `out` is one, or else any matrix.
template <class Scalar, InPlace Allowed = InPlace::no, class Out, class Kernel, Dense X>
void on_target(Workspace& workspace, Out& out, const Kernel& kernel, const X& x) {
  if constexpr (IsTarget<Out>) {
    Scratch scratch(workspace);
    const View<const Scalar> rows = rows_of<Scalar>(x, scratch);
    const bool same = rows.data() == out.view.data() && rows.outerStride() == out.view.outerStride();
    kernel(out, Allowed == InPlace::yes && same ? rows : apart_from(out.view, rows, scratch));
  } else {
    on_rows<Scalar, Allowed>(workspace, out, kernel, x);
  }
}

template <class Scalar>
Destination<Scalar> into(const Target<Scalar>& out) {
  return {out.view.row_data(0), out.view.outerStride(), out.accumulate, out.scale};
}

/// Puts the result of a definition into a matrix or a Target.
template <class Scalar, class Out>
void deliver(const Matrix<Scalar>& result, Out& out) {
  if constexpr (IsTarget<Out>) {
    View<Scalar> rows = out.view;
    if (out.accumulate)
      rows += out.scale * result;
    else
      rows = out.scale * result;
  } else {
    copy(result, out);
  }
}

/// Calls `apply(rows, out, first_row)`, which can work in place, for a new matrix of x's shape. An
/// x that has to be copied is copied straight into that matrix; halves go through floats a band at a time.
template <Dense X, class Apply>
Matrix<typename X::Scalar> into_new_matrix(const X& x, const Workspace& workspace, const Apply& apply) {
  Matrix<typename X::Scalar> out(x.rows(), x.cols());
  if constexpr (Strided<X> && Half<typename X::Scalar>) {
    constexpr Index kBandNumbers = Index{1} << 15;  // their floats stay in the cache
    const Index band =
        x.size() > kBandNumbers ? divide_up(kBandNumbers, x.cols()) * workspace.threads() : x.rows();
    Index first = 0;
    do {
      const Index count = (std::min)(band, x.rows() - first);
      auto out_rows = view_of(out).slice(first, count);
      apply(x.middleRows(first, count), out_rows, first);
      first += count;
    } while (first < x.rows());
  } else if constexpr (ContiguousRows<X> || Half<typename X::Scalar>) {
    apply(x, out, 0);
  } else {
    copy(x, out);
    apply(out, out, 0);
  }
  return out;
}

}  // namespace detail
}  // namespace gyre
