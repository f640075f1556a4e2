#pragma once

#include <map>
#include <string>
#include <vector>

#include "gyre/quantize/feedback.hpp"
#include "gyre/quantize/layerwise_pass.hpp"
#include "gyre/quantize/plan.hpp"

namespace gyre::detail {

/// Rounds each matrix of a plan to suit the inputs that it meets in the exact model. Its arguments must
/// outlive it.
class Calibrator {
 public:
  Calibrator(const Config& config, const TensorSource& source, const RoundingPlan& plan,
             const QuantizeOptions& options)
      : config_(config), source_(source), plan_(plan), options_(options), workspace_(options.pool) {}

  PackedMatrices run(const Sequences& sequences, std::string_view stage) && {
    LayerwisePass pass(config_, source_, sequences, options_.pool);
    for (Index layer = 0; layer < config_.layers(); ++layer) {
      options_.report(stage, layer, config_.layers() + 1);
      watch_layer(pass, std::format("blocks.{}.", layer));
      round_groups();
    }
    options_.report(stage, config_.layers(), config_.layers() + 1);
    pass.finish();
    if (!config_.encoder) watch_head(pass);
    round_groups();
    for (const auto& [name, matrix] : plan_) {  // tables, and experts that few tokens reached
      if (!rounded_.contains(name)) rounded_[name] = pack_matrix(source_, name, matrix, workspace_);
    }
    return std::move(rounded_);
  }

 private:
  static constexpr Index kFewestRows = 16;

  /// Matrices that read the same rows.
  struct Group {
    std::vector<std::string> names;
    InputMoments moments;
  };

  void watch_layer(LayerwisePass& pass, const std::string& prefix) {
    PackedMatrices exact;
    names_.clear();
    for (auto each = plan_.lower_bound(prefix); each != plan_.end() && each->first.starts_with(prefix);
         ++each) {
      const auto& [name, matrix] = *each;
      exact[name] = pack_matrix(source_, name, {matrix.outputs, matrix.inputs, {}}, workspace_);
      names_[exact[name].view().data] = name;
    }
    const auto watch = [this](std::span<const Product<float>> products) {
      const auto same_rows = [](const Product<float>& a, const Product<float>& b) { return a.x == b.x; };
      for (const auto& neighbours : products | std::views::chunk_by(same_rows)) add_rows(neighbours);
    };
    const ProductWatcher watcher(watch);
    pass.advance(with_matrices(source_, exact), &watcher);
  }

  void add_rows(std::span<const Product<float>> products) {
    std::vector<std::string> names;
    for (const Product<float>& product : products) {
      for (const std::byte* weights : {product.gate.weights.data, product.linear.weights.data}) {
        if (const auto found = names_.find(weights); found != names_.end()) names.push_back(found->second);
      }
    }
    if (names.empty()) return;
    InputMoments& moments = group_of(names).moments;
    const auto& [data, stride, rows, room, picks] = products.front().x;
    for (Index row = 0; row < rows; ++row)
      moments.add(data + (picks != nullptr ? picks[row] : row) * stride, workspace_);
  }

  void watch_head(const LayerwisePass& pass) {
    InputMoments& moments = group_of({config_.tied_head ? "embedding.weight" : "head.weight"}).moments;
    for (const Matrix<float>& hidden : pass.hidden_states()) {
      for (Index row = 0; row < hidden.rows(); ++row) moments.add(&hidden(row, 0), workspace_);
    }
  }

  Group& group_of(const std::vector<std::string>& names) {
    if (!groups_.contains(names.front()))
      groups_.emplace(names.front(), Group{names, InputMoments(plan_.at(names.front()).inputs)});
    return groups_.at(names.front());
  }

  void round_groups() {
    for (auto& [names, moments] : groups_ | std::views::values) {
      if (moments.rows() < kFewestRows) continue;
      const auto [conditioning, feedback] = calibration_from(std::move(moments), workspace_);
      for (const std::string& name : names) {
        PlannedMatrix matrix = plan_.at(name);
        matrix.packing.conditioning = conditioning;
        matrix.packing.feedback = feedback;
        rounded_[name] = pack_matrix(source_, name, matrix, workspace_);
      }
    }
    groups_.clear();
  }

  const Config& config_;
  const TensorSource& source_;
  const RoundingPlan& plan_;
  const QuantizeOptions& options_;
  Workspace workspace_;
  std::map<const std::byte*, std::string> names_;  // of this layer's exact matrices, by where they lie
  std::map<std::string, Group> groups_;            // by their first names
  PackedMatrices rounded_;
};

}  // namespace gyre::detail
