#pragma once

#include <Eigen/Cholesky>
#include <bit>
#include <cmath>
#include <vector>

#include "gyre/kernels/weights/tensor_source.hpp"
#include "gyre/quantize/input_moments.hpp"

// From what a matrix's inputs are like to how it is best rounded.

namespace gyre::detail {

/// The covariance of inputs once they are scaled, padded to whole blocks and rotated.
inline Matrix<float> rotated_covariance(const Matrix<float>& covariance,
                                        const InputConditioning& conditioning) {
  const Index depth = round_up(covariance.cols(), kBlock);
  Matrix<float> result = Matrix<float>::Zero(depth, depth);
  result.topLeftCorner(covariance.rows(), covariance.cols()) = covariance;
  for (int side = 0; side < 2; ++side) {
    for (Index first = 0; first < depth; first += kBlock) {
      Matrix<float> rotation = Matrix<float>::Zero(kBlock, kBlock);
      for (std::size_t in = 0; in < kBlock && to_size(first) + in < conditioning.scales.size(); ++in) {
        const float factor = kSigns[in] * static_cast<float>(conditioning.scales[to_size(first) + in]);
        for (std::size_t out = 0; out < kBlock; ++out)
          rotation(static_cast<Index>(out), static_cast<Index>(in)) =
              std::popcount(in & out) % 2 == 0 ? factor : -factor;
      }
      result.middleCols(first, kBlock) = linear(result.middleCols(first, kBlock), rotation);
    }
    result.transposeInPlace();
  }
  return result;
}

/// GPTQ's factors, as a Rounder takes them; none if the inputs never vary. With H for the damped covariance,
/// and U'U for its inverse where U is upper triangular, the error of weight k adds -U(k, j) / U(k, k) of
/// itself to weight j. `damping` is a share of the mean variance.
inline Shared<Matrix<float>> feedback_for(Matrix<float> covariance, double damping,
                                          const Workspace& workspace) {
  const Index depth = covariance.rows();
  const float variance = covariance.diagonal().mean();
  if (variance < 1e-30F) return {};
  // In reverse order, U is the inverse of Cholesky's factor.
  Matrix<float> reversed = covariance.reverse() / variance;
  reversed.diagonal().array() += static_cast<float>(damping);
  const Eigen::LLT<Eigen::Ref<Matrix<float>>> cholesky(reversed);
  if (cholesky.info() != Eigen::Success) return {};
  Matrix<float>& inverse = covariance.setIdentity();
  workspace.for_each(depth / kBlock, depth * depth, [&](Index band) {
    const Index below = depth - band * kBlock;
    reversed.bottomRightCorner(below, below)
        .triangularView<Eigen::Lower>()
        .solveInPlace(inverse.block(band * kBlock, band * kBlock, below, kBlock));
  });
  for (Index row = 0; row < depth; ++row) inverse.row(row) /= -inverse(row, row);
  reversed = inverse.reverse().transpose();
  return Shared(std::move(reversed));
}

/// What calibration adds to a Packing.
struct Calibration {
  Shared<InputConditioning> conditioning;
  Shared<Matrix<float>> feedback;
};

/// The fewer the rows, the less they are trusted.
inline Calibration calibration_from(InputMoments&& moments, Workspace& workspace) {
  const auto rows = static_cast<double>(moments.rows());
  auto [mean, covariance] = std::move(moments).summarize(workspace);
  const double unseen = 8 / rows * covariance.diagonal().mean();
  std::vector<double> means;
  std::vector<double> deviations;
  for (Index channel = 0; channel < mean.size(); ++channel) {
    means.push_back(mean(channel));
    // The feedback does much for large channels already, so they are scaled as if by the deviation's root.
    deviations.push_back(std::pow((std::max)(double{covariance(channel, channel)} + unseen, 0.0), 0.25));
  }
  const Shared conditioning(conditioning_for(means, deviations));
  covariance = rotated_covariance(covariance, *conditioning);
  return {conditioning,
          feedback_for(std::move(covariance), 0.01 + static_cast<double>(mean.size()) / rows / 2, workspace)};
}

}  // namespace gyre::detail
