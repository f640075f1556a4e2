#pragma once

#include <optional>

#include "gyre/kernels/mlp.hpp"
#include "gyre/train/tape/linear_pass.hpp"

// The fused forms of `linear`, taken apart, since a backward pass needs what goes into the activation.

namespace gyre::detail {

/// One use of activation(linear(x)), or of activation(gate(x)) * linear(x).
template <Tuned Scalar>
class ProjectionPass {
 public:
  using In = View<const Scalar>;

  /// x and `kept` outlast the backward pass.
  ProjectionPass(const In& x, const Linear<Scalar>& linear, const Linear<Scalar>* gate, Activation activation,
                 const Learning<Scalar>& learning, Scratch& kept)
      : x_(x),
        outputs_(linear.outputs()),
        activation_(activation),
        activated_(gate != nullptr ? *gate : linear, x.rows(), learning, kept),
        sums_(kept.matrix<Scalar>(
            x.rows(), gate != nullptr || activation != Activation::identity ? linear.outputs() : 0)),
        factors_(kept.matrix<Scalar>(x.rows(), gate != nullptr ? linear.outputs() : 0)) {
    if (gate != nullptr) factor_.emplace(linear, x.rows(), learning, kept);
  }

  void forward(const Target<Scalar>& out, Workspace& workspace) const {
    if (is_plain()) return activated_.forward(x_, out, workspace);
    activated_.forward(x_, sums_, workspace);
    if (factor_) factor_->forward(x_, factors_, workspace);
    Scratch scratch(workspace);
    const bool direct = !out.accumulate && out.scale == 1;
    const View<Scalar> result = direct ? out.view : scratch.matrix<Scalar>(out.rows(), out.cols());
    workspace.for_each(x_.rows(), 30 + sums_.cols(), [&](Index row) {
      dispatch(ActivateJob<Scalar>{sums_.row_data(row), sums_.cols(), activation_, result.row_data(row),
                                   factor_ ? factors_.row_data(row) : nullptr});
    });
    if (!direct) assign(result, out, workspace);
  }

  /// Writes over dy, and adds to dx.
  void backward(const View<Scalar>& dy, const View<Scalar>& dx, Workspace& workspace) const {
    if (!is_plain()) {
      workspace.for_each(x_.rows(), 30 + 2 * dy.cols(), [&](Index row) {
        dispatch(ActivateBackwardJob<Scalar>{sums_.row_data(row), factor_ ? factors_.row_data(row) : nullptr,
                                             dy.cols(), activation_, dy.row_data(row), sums_.row_data(row)});
      });
    }
    activated_.to_input(dy, add_to(dx), workspace);
    activated_.to_parameters(x_, dy, workspace);
    if (!factor_) return;
    factor_->to_input(factors_, add_to(dx), workspace);
    factor_->to_parameters(x_, factors_, workspace);
  }

  /// After `backward`: the forward result, which falls out of it and so is not kept meanwhile.
  [[nodiscard]] In result(Scratch& scratch) const {
    if (!is_plain()) return sums_;
    View<Scalar> again = scratch.matrix<Scalar>(x_.rows(), outputs_);
    forward(again, scratch.workspace());
    return again;
  }

 private:
  [[nodiscard]] bool is_plain() const { return sums_.cols() == 0; }

  In x_;
  Index outputs_;
  Activation activation_;
  LinearPass<Scalar> activated_;              // the gate, if there is one
  std::optional<LinearPass<Scalar>> factor_;  // what a gate multiplies
  View<Scalar> sums_, factors_;  // the results of those two, unless there is no activation or gate
};

/// One use of an Mlp.
template <Tuned Scalar>
class MlpPass {
 public:
  /// x and `kept` outlast the backward pass.
  MlpPass(const View<const Scalar>& x, const Mlp<Scalar>& mlp, const Learning<Scalar>& learning,
          Scratch& kept)
      : hidden_width_(mlp.hidden_width()),
        up_(x, mlp.up(), mlp.gate(), mlp.activation(), learning, kept),
        down_(mlp.down(), x.rows(), learning, kept) {}

  void forward(const Target<Scalar>& out, Workspace& workspace) const {
    Scratch scratch(workspace);
    const View<Scalar> hidden = scratch.matrix<Scalar>(out.rows(), hidden_width_);
    up_.forward(hidden, workspace);
    down_.forward(hidden, out, workspace);
  }

  /// Adds to dx.
  void backward(const View<const Scalar>& dy, const View<Scalar>& dx, Workspace& workspace) const {
    Scratch scratch(workspace);
    const View<Scalar> dhidden = scratch.matrix<Scalar>(dy.rows(), hidden_width_);
    down_.to_input(dy, dhidden, workspace);
    up_.backward(dhidden, dx, workspace);
    down_.to_parameters(up_.result(scratch), dy, workspace);
  }

 private:
  Index hidden_width_;
  ProjectionPass<Scalar> up_;
  LinearPass<Scalar> down_;
};

}  // namespace gyre::detail
