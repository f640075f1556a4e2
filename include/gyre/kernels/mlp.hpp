#pragma once

#include <optional>
#include <utility>

#include "gyre/kernels/detail/mlps.hpp"
#include "gyre/kernels/projections.hpp"

namespace gyre {

/// down(activation(up x)) or, with a gate, down(activation(gate x) * up x). Immutable; copies share weights.
template <Real Scalar>
class Mlp {
 public:
  Mlp(std::optional<Linear<Scalar>> gate, Linear<Scalar> up, Linear<Scalar> down, Activation activation)
      : gate_(std::move(gate)), up_(std::move(up)), down_(std::move(down)), activation_(activation) {
    require(down_.inputs() == up_.outputs(), "down takes {} inputs, but up gives {}", down_.inputs(),
            up_.outputs());
    if (gate_) validate_gate(*gate_, up_);
  }

  [[nodiscard]] bool has_weights() const {
    return up_.has_weights() && down_.has_weights() && (!gate_ || gate_->has_weights());
  }
  [[nodiscard]] Index inputs() const { return up_.inputs(); }
  [[nodiscard]] Index hidden_width() const { return up_.outputs(); }
  [[nodiscard]] Index outputs() const { return down_.outputs(); }
  [[nodiscard]] Index parameter_count() const {
    return (gate_ ? gate_->parameter_count() : 0) + up_.parameter_count() + down_.parameter_count();
  }

  /// Null if it has none.
  [[nodiscard]] const Linear<Scalar>* gate() const { return gate_ ? &*gate_ : nullptr; }
  [[nodiscard]] const Linear<Scalar>& up() const { return up_; }
  [[nodiscard]] const Linear<Scalar>& down() const { return down_; }
  [[nodiscard]] Activation activation() const { return activation_; }

  /// x [rows, inputs] to out [rows, outputs], a matrix or a Target.
  template <Dense X, WritableOrTarget Out>
  void apply(const X& x, Out&& out, Workspace& workspace) const {
    require(has_weights(), "this Mlp has no weights");
    require_shape(x, x.rows(), inputs(), "x");
    require_shape(out, x.rows(), outputs(), "out");
    if constexpr (Tuned<Scalar>) {
      if (auto* recorder = workspace.recorder<Scalar>()) [[unlikely]] {
        return recorder->mlp(*this, detail::recorded<Scalar>(x, "Mlp"),
                             detail::recorded_target<Scalar>(out, "Mlp"));
      }
      detail::apply_mlp(assignment(), x, out, workspace);
    } else {
      Matrix<Scalar> hidden(x.rows(), hidden_width());
      linear(x.template cast<Scalar>(), {{up_, hidden, activation_, gate()}}, workspace);
      down_.apply(hidden, out, workspace);
    }
  }

  /// For gyre's own kernels: this MLP, with no rows yet.
  [[nodiscard]] detail::Assignment<Scalar> assignment() const
    requires Tuned<Scalar>
  {
    return {gate_ ? gate_->affine() : detail::Affine<Scalar>{}, up_.affine(), down_.affine(), activation_};
  }

 private:
  std::optional<Linear<Scalar>> gate_;
  Linear<Scalar> up_;
  Linear<Scalar> down_;
  Activation activation_;
};

}  // namespace gyre
