#pragma once

// What a user would write instead of each kernel, in the storage order of their matrices. gyre::reference
// defines the same results, but for clarity; these take the obvious steps for speed.

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "gyre/kernels/route.hpp"

namespace gyre::benchmark::plain {

template <class M>
using Column = Eigen::Array<typename M::Scalar, Eigen::Dynamic, 1>;

template <class M>
M linear(const M& x, const M& weight) {
  return x * weight.transpose();
}

template <class M>
M swiglu(const M& x, const M& w_gate, const M& w_value, const M& w_out, Index hidden) {
  const M gate = x * w_gate.leftCols(hidden);
  M value = x * w_value.leftCols(hidden);
  value.array() *= gate.array() / (1 + (-gate.array()).exp());
  return value * w_out.topRows(hidden);
}

template <class M>
M rms_norm(const M& x, const M& gain) {
  const Column<M> scales =
      (x.array().square().rowwise().mean() + std::numeric_limits<typename M::Scalar>::epsilon()).rsqrt();
  return scales.matrix().asDiagonal() * x * gain.row(0).asDiagonal();
}

template <class M>
M softmax(M x) {
  const Column<M> peaks = x.rowwise().maxCoeff();
  x.array().colwise() -= peaks;
  x = x.array().exp();
  const Column<M> sums = x.rowwise().sum();
  x.array().colwise() /= sums;
  return x;
}

/// Pairs of halves.
template <class M>
M rope(const M& x, Index head_dim) {
  using Scalar = typename M::Scalar;
  const Index half = head_dim / 2;
  const auto count = [](Index n) { return Column<M>::LinSpaced(n, 0, static_cast<Scalar>(n - 1)); };
  const Column<M> frequencies = (count(half) * static_cast<Scalar>(-std::log(1e4) / double(half))).exp();
  const M angles = count(x.rows()).matrix() * frequencies.matrix().transpose();
  const M cos = angles.array().cos();
  const M sin = angles.array().sin();
  M out(x.rows(), x.cols());
  for (Index first = 0; first < x.cols(); first += head_dim) {
    const auto a = x.middleCols(first, half);
    const auto b = x.middleCols(first + half, half);
    out.middleCols(first, half) = a.cwiseProduct(cos) - b.cwiseProduct(sin);
    out.middleCols(first + half, half) = b.cwiseProduct(cos) + a.cwiseProduct(sin);
  }
  return out;
}

/// The rows of q are the last positions of k and v.
template <class M>
M attention(const M& q, const M& k, const M& v, Index head_dim) {
  constexpr Index kBlock = 128;
  const auto scale = static_cast<typename M::Scalar>(1 / std::sqrt(head_dim));
  M out(q.rows(), q.cols());
  for (Index col = 0; col < q.cols(); col += head_dim) {
    for (Index first = 0; first < q.rows(); first += kBlock) {
      const Index rows = std::min(kBlock, q.rows() - first);
      const Index seen = k.rows() - q.rows() + first + rows;
      M scores = scale * q.block(first, col, rows, head_dim) * k.block(0, col, seen, head_dim).transpose();
      // Low enough to vanish, and high enough to leave no denormal numbers, which are slow.
      scores.rightCols(rows).template triangularView<Eigen::StrictlyUpper>().setConstant(-40);
      out.block(first, col, rows, head_dim).noalias() =
          softmax(std::move(scores)) * v.block(0, col, seen, head_dim);
    }
  }
  return out;
}

/// ReLU experts with weights [out, in], each on the tokens that chose it.
template <class M>
M experts(const M& x, const M& router, const std::vector<M>& ups, const std::vector<M>& downs, Index top_k) {
  const auto routes = reference::route(linear(x, router), top_k, true);
  std::vector<std::vector<Index>> choices(ups.size());
  for (Index choice = 0; choice < routes.experts.size(); ++choice) {
    choices[to_size(routes.experts(choice))].push_back(choice);
  }
  M out = M::Zero(x.rows(), x.cols());
  for (std::size_t expert = 0; expert < ups.size(); ++expert) {
    const std::vector<Index>& own = choices[expert];
    M rows(own.size(), x.cols());
    for (Index i = 0; i < rows.rows(); ++i) rows.row(i) = x.row(own[to_size(i)] / top_k);
    rows = linear<M>(linear(rows, ups[expert]).cwiseMax(0), downs[expert]);
    for (Index i = 0; i < rows.rows(); ++i) {
      out.row(own[to_size(i)] / top_k) += routes.weights(own[to_size(i)]) * rows.row(i);
    }
  }
  return out;
}

}  // namespace gyre::benchmark::plain
