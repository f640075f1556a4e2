#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <optional>
#include <ranges>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/kernels/elementwise.hpp"
#include "gyre/train/tape/shadow.hpp"

// Reverse-mode differentiation of kernels that write in place. The gradient of a number lies in its shadow.
// Going backwards, a step takes the gradient of what its kernel wrote, leaves zero where that overwrote
// something, and adds to the gradients of what it read. So layers may reuse memory and update the residual as
// they do anyway.

namespace gyre::detail {

template <Tuned Scalar>
class Tape {
 public:
  using In = View<const Scalar>;
  using Out = Target<Scalar>;

  /// A `checked` tape refuses numbers that were changed between two kernels, whose gradients would be lost.
  Tape(ThreadPool* pool, bool checked) : workspace_(pool), checked_(checked) {}

  /// Forgets the last pass, and keeps its memory.
  void start() {
    steps_.clear();
    kept_.emplace(memory_);
    if (checked_) shadow_.clear();
  }

  /// For the kernels that do the work. It has no recorder.
  [[nodiscard]] Workspace& workspace() { return workspace_; }

  /// Memory that lasts until the next pass.
  [[nodiscard]] Scratch& kept() { return *kept_; }  // NOLINT(bugprone-unchecked-optional-access)

  /// A copy of what a kernel reads, for its backward pass.
  View<Scalar> keep(const In& x, std::string_view kernel) {
    will_read(x, kernel);
    const View<Scalar> copied = kept().template matrix<Scalar>(x.rows(), x.cols());
    copy_rows(x, copied);
    return copied;
  }

  /// The same of some of its rows.
  View<Scalar> keep(const In& x, std::span<const Index> rows, std::string_view kernel) {
    will_read(x, kernel);
    const View<Scalar> copied = kept().template matrix<Scalar>(std::ssize(rows), x.cols());
    workspace_.for_each(copied.rows(), 10 + x.cols() / 4, [&](Index row) {
      std::copy_n(x.row_data(rows[to_size(row)]), x.cols(), copied.row_data(row));
    });
    return copied;
  }

  void will_read(const In& x, std::string_view kernel) {
    const View<Scalar> written = shadow_.of(x);  // during the forward pass: what kernels last wrote there
    for (Index row = 0; checked_ && row < x.rows() && x.cols() > 0; ++row) {
      require(
          std::memcmp(x.row_data(row), written.row_data(row), to_size(x.cols()) * sizeof(Scalar)) == 0,
          "{} reads numbers that no recorded kernel wrote. Plain Eigen, and kernels that are called without "
          "the layer's workspace, have no backward pass; bring constants in with assign_constant",
          kernel);
    }
  }

  /// Calls `forward()`, which writes `out`.
  template <class Forward>
  void write(const Out& out, std::string_view kernel, const Forward& forward) {
    if (out.accumulate) will_read(out.view, kernel);
    forward();
    const View<Scalar> written = shadow_.of<Scalar>(out.view);
    if (checked_) copy_rows(out.view, written);
  }

  /// Adds a step to the backward pass, with scratch memory of its own.
  void on_backward(std::function<void(Scratch&)> step) { steps_.push_back(std::move(step)); }

  /// Runs the steps, the last first. All gradients start as zero, so that one brings in the loss's.
  void backward() {
    shadow_.set_zero();
    for (const auto& step : steps_ | std::views::reverse) {
      Scratch scratch(workspace_);
      step(scratch);
    }
  }

  /// In a step: the gradient so far of something that its kernel read.
  View<Scalar> gradient(const In& x) { return shadow_.of(x); }

  /// In a step: the gradient of its kernel's result, which the step may then write over.
  View<Scalar> take_gradient(const Out& out, Scratch& scratch) {
    const View<Scalar> held = gradient(out.view);
    const View<Scalar> dy = scratch.matrix<Scalar>(out.rows(), out.cols());
    const Out scaled = write_to(dy, out.scale);
    const Scalar one = 1;
    workspace_.for_each(dy.rows(), 20 + dy.cols() / 2, [&](Index row) {
      dispatch(
          MixJob<Scalar>{held.data(), held.outerStride(), held.cols(), &row, &one, 1, into(scaled), row});
      if (!out.accumulate) std::fill_n(held.row_data(row), held.cols(), Scalar{0});
    });
    return dy;
  }

 private:
  void copy_rows(const In& from, const View<Scalar>& to) {
    workspace_.parallel(from.rows(), 10 + from.cols() / 4, [&](Index begin, Index end) {
      copy(from.slice(begin, end - begin), to.slice(begin, end - begin));
    });
  }

  Workspace workspace_;
  Workspace memory_;
  std::optional<Scratch> kept_;  // of `memory_`
  Shadow shadow_;
  std::vector<std::function<void(Scratch&)>> steps_;
  bool checked_;
};

}  // namespace gyre::detail
