#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "gyre/kernels/attention.hpp"
#include "gyre/kernels/embedding.hpp"
#include "gyre/kernels/experts.hpp"
#include "gyre/kernels/layer_norm.hpp"
#include "gyre/kernels/rope.hpp"
#include "gyre/kernels/route.hpp"
#include "gyre/train/tape/mlp_pass.hpp"
#include "gyre/train/tape/tape.hpp"

// For each kernel: what the tape keeps of a call, and which backward pass it will make of that.

namespace gyre::detail {

template <Tuned Scalar>
class Recording final : public Recorder<Scalar> {
 public:
  using In = View<const Scalar>;
  using Out = Target<Scalar>;
  using Rows = View<Scalar>;

  /// Both must outlive it.
  Recording(Tape<Scalar>& tape, const Learning<Scalar>& learning)
      : tape_(tape), learning_(learning), workspace_(tape.workspace()) {}

  void embed(std::span<const Token> ids, const Linear<Scalar>& table, const Out& out) override {
    require(learning_.adapter(table.name()) == nullptr, "an embedding has no backward pass to its adapter");
    tape_.write(out, "embed", [&] { gyre::embed(ids, table, out, workspace_); });
    const std::span dtable = learning_.gradient(table.name(), ".weight");
    tape_.on_backward([=, this, kept = std::vector(std::from_range, ids)](Scratch& scratch) {
      const Rows dy = tape_.take_gradient(out, scratch);
      if (!dtable.empty())
        embed_backward<Scalar>(kept, dy, view_of(dtable.data(), table.outputs(), table.inputs()));
    });
  }

  void linear(const Linear<Scalar>& layer, In x, const Out& out) override { project(x, {{layer, out}}); }

  void project(In x, std::initializer_list<Projection<Scalar>> projections) override {
    const std::string_view first_name = projections.begin()->linear.name();
    const std::string_view name = first_name.empty() ? "linear" : first_name;
    const In kept = tape_.keep(x, name);
    std::vector<ProjectionPass<Scalar>> passes;
    std::vector<Out> outs;
    for (const auto& [layer, out, activation, gate] : projections) {
      const auto& pass = passes.emplace_back(kept, layer, gate, activation, learning_, tape_.kept());
      tape_.write(outs.emplace_back(out), name, [&] { pass.forward(out, workspace_); });
    }
    tape_.on_backward([=, this](Scratch& scratch) {
      std::vector<Rows> dys;  // all are taken first, since any may lie over x
      dys.reserve(outs.size());
      for (const Out& out : outs) dys.push_back(tape_.take_gradient(out, scratch));
      for (std::size_t i = 0; i < dys.size(); ++i) passes[i].backward(dys[i], tape_.gradient(x), workspace_);
    });
  }

  void mlp(const Mlp<Scalar>& mlp, In x, const Out& out) override {
    const MlpPass<Scalar> pass(tape_.keep(x, "Mlp"), mlp, learning_, tape_.kept());
    tape_.write(out, "Mlp", [&] { pass.forward(out, workspace_); });
    tape_.on_backward([=, this](Scratch& scratch) {
      pass.backward(tape_.take_gradient(out, scratch), tape_.gradient(x), workspace_);
    });
  }

  void experts(const Experts<Scalar>& experts, In x, View<const std::int32_t> chosen, In weights,
               const Out& out) override {
    const ExpertGroups groups(chosen, experts.size(), tape_.kept());
    const In shares = tape_.keep(weights, "Experts");
    const In inputs = tape_.keep(x, groups.rows(), "Experts");
    const Rows results = tape_.kept().template matrix<Scalar>(chosen.size(), out.cols());
    std::vector<MlpPass<Scalar>> passes;
    for (Index expert = 0; expert < experts.size(); ++expert) {
      passes.emplace_back(groups.part(inputs, expert), experts.at(expert), learning_, tape_.kept())
          .forward(groups.part(results, expert), workspace_);
    }
    tape_.write(out, "Experts", [&] { groups.mix<Scalar>(results, shares, out, workspace_); });
    tape_.on_backward([=, this](Scratch& scratch) {
      const Rows dy = tape_.take_gradient(out, scratch);
      groups.mix_backward<Scalar>(results, shares, dy, tape_.gradient(weights), workspace_);
      const Rows dinputs = filled(scratch.matrix<Scalar>(inputs.rows(), inputs.cols()), 0);
      for (Index expert = 0; const MlpPass<Scalar>& pass : passes) {
        pass.backward(groups.part(results, expert), groups.part(dinputs, expert), workspace_);
        ++expert;
      }
      const Rows ones = filled(scratch.matrix<Scalar>(shares.rows(), shares.cols()), 1);
      groups.mix<Scalar>(dinputs, ones, add_to(tape_.gradient(x)), workspace_);
    });
  }

  void route(In scores, bool renormalize, View<std::int32_t> chosen, const Out& weights) override {
    const In kept = tape_.keep(scores, "route");
    tape_.write(weights, "route",
                [&] { gyre::route(kept, renormalize, chosen, Rows(weights.view), workspace_); });
    tape_.on_backward([=, this, experts = Matrix<std::int32_t>(chosen)](Scratch& scratch) {
      const Rows dweights = tape_.take_gradient(weights, scratch);
      const Matrix<Scalar> dscores = reference::route_backward(kept, experts, renormalize, dweights);
      gyre::assign(In(dscores), add_to(tape_.gradient(scores)), workspace_);
    });
  }

  void attention(In q, In k, In v, Runs<KvCache<Scalar>> runs, const AttentionMask& mask,
                 const Out& out) override {
    std::vector<Index> lengths;
    for (const auto& [cache, rows] : runs) {
      require(cache->length() == 0, "attention has no backward pass into a cache that holds earlier tokens");
      require(cache->format() == CacheFormat::full, "attention has no backward pass through an f16 cache");
      lengths.push_back(rows);
    }
    const Qkv<In> kept{tape_.keep(q, "attention"), tape_.keep(k, "attention"), tape_.keep(v, "attention")};
    tape_.write(out, "attention", [&] { gyre::attention(q, k, v, runs, Rows(out.view), workspace_, mask); });
    tape_.on_backward([=, this, head_dim = runs.front().cache->head_dim()](Scratch& scratch) {
      attention_backward<Scalar>(kept, tape_.take_gradient(out, scratch), lengths, head_dim, mask,
                                 {tape_.gradient(q), tape_.gradient(k), tape_.gradient(v)}, workspace_);
    });
  }

  void rms_norm(const RmsNorm<Scalar>& norm, In x, const Out& out) override {
    const In kept = tape_.keep(x, "RmsNorm");
    const std::span dgain = learning_.gradient(norm.name());
    tape_.write(out, "RmsNorm", [&] { norm.apply_to_heads(x, Rows(out.view), workspace_); });
    pass_back(x, out, [=, this](Rows gradient) { norm.backward(kept, gradient, dgain, workspace_); });
  }

  void layer_norm(const LayerNorm<Scalar>& norm, In x, const Out& out) override {
    const In kept = tape_.keep(x, "LayerNorm");
    const std::span dgain = learning_.gradient(norm.name(), ".weight");
    const std::span dbias = learning_.gradient(norm.name(), ".bias");
    tape_.write(out, "LayerNorm", [&] { norm.apply(x, Rows(out.view), workspace_); });
    pass_back(x, out, [=, this](Rows gradient) { norm.backward(kept, gradient, dgain, dbias, workspace_); });
  }

  void rope(const Rope<Scalar>& rope, In x, CallableRef<Index(Index)> position_of, const Out& out) override {
    const std::span positions = tape_.kept().template array<Index>(x.rows());
    for (Index row = 0; row < x.rows(); ++row) positions[to_size(row)] = position_of(row);
    tape_.will_read(x, "Rope");
    tape_.write(out, "Rope", [&] { rope.apply(x, positions, Rows(out.view), workspace_); });
    pass_back(x, out, [=, this](Rows gradient) { rope.backward(positions, gradient, workspace_); });
  }

  void softmax(In x, const Out& out) override {
    tape_.will_read(x, "softmax");
    tape_.write(out, "softmax", [&] { gyre::softmax(x, Rows(out.view), workspace_); });
    const In y = tape_.keep(out.view, "softmax");
    pass_back(x, out, [=, this](Rows gradient) { softmax_backward(y, gradient, workspace_); });
  }

  void soft_cap(In x, double cap, const Out& out) override {
    tape_.will_read(x, "soft_cap");
    tape_.write(out, "soft_cap", [&] { gyre::soft_cap(x, cap, Rows(out.view), workspace_); });
    const In y = tape_.keep(out.view, "soft_cap");
    pass_back(x, out, [=, this](Rows gradient) { soft_cap_backward(y, cap, gradient, workspace_); });
  }

  void activate(In x, Activation activation, const Out& out) override {
    const In kept = tape_.keep(x, "activate");
    tape_.write(out, "activate", [&] { gyre::activate(x, activation, Rows(out.view), workspace_); });
    pass_back(x, out,
              [=, this](Rows gradient) { activate_backward(kept, activation, gradient, workspace_); });
  }

  void clip(In x, double bound, const Out& out) override {
    const In kept = tape_.keep(x, "clip");
    tape_.write(out, "clip", [&] { gyre::clip(kept, bound, out, workspace_); });
    pass_back(x, out, [=](Rows gradient) { gradient = reference::clip_backward(kept, bound, gradient); });
  }

  void multiply(In a, In b, const Out& out) override {
    const In kept_a = tape_.keep(a, "multiply");
    const In kept_b = tape_.keep(b, "multiply");
    tape_.write(out, "multiply", [&] { gyre::multiply(kept_a, kept_b, out, workspace_); });
    tape_.on_backward([=, this](Scratch& scratch) {
      const In dy = tape_.take_gradient(out, scratch);
      gyre::multiply(dy, kept_b, add_to(tape_.gradient(a)), workspace_);
      gyre::multiply(dy, kept_a, add_to(tape_.gradient(b)), workspace_);
    });
  }

  void assign(In x, const Out& out) override {
    tape_.will_read(x, "assign");
    tape_.write(out, "assign", [&] { gyre::assign(x, out, workspace_); });
    pass_back(x, out, [](const Rows& /*gradient*/) {});
  }

  void assign_constant(In x, const Out& out) override {
    tape_.write(out, "assign_constant", [&] { gyre::assign(x, out, workspace_); });
    tape_.on_backward([=, this](Scratch& scratch) { tape_.take_gradient(out, scratch); });
  }

 private:
  /// For a kernel whose `backward` turns the gradient of its result, in place, into that of x.
  void pass_back(const In& x, const Out& out, const std::function<void(Rows gradient)>& backward) {
    const bool in_place = x.data() == out.view.data() && x.outerStride() == out.view.outerStride() &&
                          !out.accumulate && out.scale == 1;
    tape_.on_backward([=, this](Scratch& scratch) {
      const Rows gradient = in_place ? tape_.gradient(x) : tape_.take_gradient(out, scratch);
      backward(gradient);
      if (!in_place) gyre::assign(In(gradient), add_to(tape_.gradient(x)), workspace_);
    });
  }

  [[nodiscard]] Rows filled(const Rows& rows, Scalar value) const {
    workspace_.for_each(rows.rows(), rows.cols() / 4,
                        [&](Index row) { std::fill_n(rows.row_data(row), rows.cols(), value); });
    return rows;
  }

  Tape<Scalar>& tape_;
  const Learning<Scalar>& learning_;
  Workspace& workspace_;
};

}  // namespace gyre::detail
