#pragma once

#include <span>

#include "gyre/kernels/detail/column_sums.hpp"
#include "gyre/kernels/linear.hpp"
#include "gyre/train/tape/learning.hpp"

namespace gyre::detail {

/// One use of a Linear, with its adapter if it has one: `forward`, then `to_input`, then `to_parameters`.
template <Tuned Scalar>
class LinearPass {
 public:
  using In = View<const Scalar>;

  /// `kept` outlasts the backward pass.
  LinearPass(const Linear<Scalar>& layer, Index rows, const Learning<Scalar>& learning, Scratch& kept)
      : layer_(layer),
        dweight_(learning.gradient(layer.name(), ".weight")),
        dbias_(learning.gradient(layer.name(), ".bias")),
        adapter_(learning.adapter(layer.name())),
        narrow_(kept.matrix<Scalar>(rows, adapter_ != nullptr ? adapter_->a.rows() : 0)) {
    require(!is_quantized(layer.format()), "a Linear with quantized weights has no backward pass");
  }

  /// `out` lies apart from x.
  void forward(const In& x, const Target<Scalar>& out, Workspace& workspace) const {
    const Affine<Scalar> affine = layer_.affine();
    affine.weights.layout == Layout::panels ? layer_.apply(x, out, workspace)
                                            : matmul(x, affine, out, workspace);
    if (adapter_ == nullptr) return;
    times(x, adapter_->a.transpose(), write_to(narrow_, adapter_->scale), workspace);
    times(narrow_, adapter_->b.transpose(), add_to(out.view, out.scale), workspace);
  }

  void to_input(const In& dy, const Target<Scalar>& dx, Workspace& workspace) const {
    layer_.backward(dy, dx, workspace);
    if (adapter_ == nullptr) return;
    linear_backward_weight<Scalar>(narrow_, dy, adapter_->db, workspace);
    times(dy, adapter_->b, write_to(narrow_, adapter_->scale), workspace);
    times(narrow_, adapter_->a, add_to(dx.view, dx.scale), workspace);
  }

  void to_parameters(const In& x, const In& dy, Workspace& workspace) const {
    if (adapter_ != nullptr) linear_backward_weight<Scalar>(x, narrow_, adapter_->da, workspace);
    add_column_sums(dy, dbias_, workspace);
    if (dweight_.empty()) return;
    linear_backward_weight<Scalar>(x, dy, view_of(dweight_.data(), layer_.outputs(), layer_.inputs()),
                                   workspace, layer_.arithmetic());
  }

 private:
  template <class W>
  static void times(const In& x, const W& weights, const Target<Scalar>& out, Workspace& workspace) {
    Scratch scratch(workspace);
    matmul<Scalar>(x, {weights_of<Scalar>(weights, scratch)}, out, workspace);
  }

  Linear<Scalar> layer_;
  std::span<Scalar> dweight_, dbias_;  // empty where frozen
  const LowRank<Scalar>* adapter_;
  View<Scalar> narrow_;  // [rows, rank]: scale * x A', and after `to_input` the gradient of x A'
};

}  // namespace gyre::detail
