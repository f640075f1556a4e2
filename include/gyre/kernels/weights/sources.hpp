#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "gyre/core/error.hpp"
#include "gyre/core/matrix.hpp"
#include "gyre/kernels/weights/tensor_source.hpp"

namespace gyre {
namespace detail {

/// A standard normal number, by Marsaglia's polar method. std::normal_distribution differs between libraries.
inline double draw_normal(std::mt19937_64& random) {
  for (;;) {
    const std::uint64_t bits = random();
    const double u = static_cast<double>(bits >> 38U) * 0x1P-25 - 1;  // 26 bits, so the squares are exact
    const double v = static_cast<double>(bits & 0x3FF'FFFFU) * 0x1P-25 - 1;
    const double radius = u * u + v * v;
    if (radius > 0 && radius < 1) return u * std::sqrt(-2 * std::log(radius) / radius);
  }
}

}  // namespace detail

/// Fresh weights: matrices normal with deviation 0.02, gains 1, biases and offsets 0. Each tensor depends
/// only on the seed and its name, and is rounded to float, so every platform and scalar gets the same model.
inline TensorSource random_weights(std::uint64_t seed) {
  return [seed](const std::string& name, const std::vector<Index>& shape) {
    if (shape.size() == 1) {
      const float value = name.ends_with(".bias") || name.ends_with(".offset") ? 0 : 1;
      return TensorReader{.read = [value](Index /*first*/, Index rows, void* into) {
        std::fill_n(static_cast<float*>(into), rows, value);
      }};
    }
    std::uint64_t state = std::mt19937_64(seed)();
    for (const char letter : name)
      state = (state ^ static_cast<unsigned char>(letter)) * 0x100'0000'01B3U;  // FNV-1a
    return TensorReader{.read = [random = std::mt19937_64(state), cols = shape.back()](
                                    Index /*first*/, Index rows, void* into) mutable {
      std::generate_n(static_cast<float*>(into), rows * cols,
                      [&] { return static_cast<float>(0.02 * detail::draw_normal(random)); });
    }};
  };
}

/// Parameters by name: matrices [out, in]; a vector as one row or one column.
template <class Scalar>
using NamedMatrices = std::map<std::string, Matrix<Scalar>>;

/// The caller's own weights. `matrices` must outlive the source, but not a model built from it.
template <class Scalar>
TensorSource named_weights(const NamedMatrices<Scalar>& matrices) {
  return [&matrices](const std::string& name, const std::vector<Index>& shape) {
    const auto found = matrices.find(name);
    require(found != matrices.end(), "the matrix {} is missing", name);
    const Matrix<Scalar>& matrix = found->second;
    const Index cols = shape.size() == 1 ? 1 : shape.back();
    const bool one_row = shape.size() == 1 && matrix.rows() == 1 && matrix.cols() == shape.front();
    require(one_row || (matrix.rows() == shape.front() && matrix.cols() == cols),
            "{} is {} x {}, not {} x {}", name, matrix.rows(), matrix.cols(), shape.front(), cols);
    const auto read = [&matrix, cols](Index first, Index rows, void* into) {
      using Stored = std::conditional_t<kFormatOf<Scalar> == Format::f64, double, Scalar>;
      view_of(static_cast<Stored*>(into), rows, cols) =
          view_of(matrix.data() + first * cols, rows, cols).template cast<Stored>();
    };
    return TensorReader{kFormatOf<Scalar>, read};
  };
}

/// A temporary would not outlive the source.
template <class Scalar>
TensorSource named_weights(const NamedMatrices<Scalar>&& matrices) = delete;

}  // namespace gyre
