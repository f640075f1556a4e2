#pragma once

#include <algorithm>
#include <array>
#include <format>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gyre/layers/attention.hpp"
#include "gyre/layers/feed_forward.hpp"
#include "gyre/layers/norm.hpp"
#include "gyre/model/any_mixer.hpp"

namespace gyre {

/// Residual branches over mixers, as a BlockConfig lists them. Immutable; copies share the weights.
template <Real Scalar>
class Block {
 public:
  /// Reads `prefix` + each branch's norms, and its mixer under the branch's name.
  Block(const BlockConfig& config, Index d_model, WeightReader<Scalar>& weights,
        const std::string& prefix = "", const NormConfig& norm = {})
      : d_model_(d_model), parallel_(config.parallel) {
    validate(config);
    std::vector<Branch> branches;
    for (const BranchConfig& each : config.branches) {
      const auto norm_if = [&](bool wanted, const char* name) {
        return read_norm_if(wanted, norm, d_model, weights,
                            std::format("{}{}{}", prefix, name, branches.size() + 1));
      };
      const auto build = [&](const auto& settings) {
        return detail::make_mixer(settings, weights, d_model, prefix + each.name + '.', norm);
      };
      branches.push_back({norm_if(each.norm, "norm"), std::visit(build, each.mixer),
                          norm_if(each.output_norm, "output_norm"), norm_if(each.sum_norm, "sum_norm"),
                          each.scale});
      if (!each.sum_norm) weights.forget_norm();  // the next branch reads a sum that no norm has seen
    }
    branches_ = detail::Shared(std::move(branches));
    if (config.gain) gain_ = static_cast<double>(weights.buffer(prefix + "gain"));
  }

  /// Whether any of its mixers has a cache of its own.
  [[nodiscard]] bool has_cache() const {
    return std::ranges::any_of(*branches_, [](const Branch& branch) { return branch.mixer->has_cache(); });
  }

  /// The layer whose caches `apply` must be given, if its mixers read another's.
  [[nodiscard]] std::optional<Index> cache_layer() const {
    std::optional<Index> layer;
    for (const Branch& branch : *branches_) {
      const std::optional<Index> own = branch.mixer->cache_layer();
      if (!own) continue;
      require(layer.value_or(*own) == *own && !has_cache(),
              "the mixers of a block need caches of two layers");
      layer = own;
    }
    return layer;
  }

  [[nodiscard]] BlockCache make_cache(const CacheOptions& options = {}) const {
    BlockCache cache;
    for (const Branch& branch : *branches_) cache.parts.push_back(branch.mixer->make_cache(options));
    cache.reserve(options.capacity);
    return cache;
  }

  /// Updates x [rows, d_model] in place. If this throws, the caches may have taken in the rows. A block
  /// that uses no cache needs no runs.
  void apply(View<Scalar> x, Runs<BlockCache> runs, Workspace& workspace,
             const RoutingObserver<Scalar>* observer = nullptr, const SideInputs<Scalar>& side = {}) const {
    run(x, runs, branches_->size(), /*result_wanted=*/true, workspace, observer, side);
    if (gain_) assign(x, write_to(x, *gain_), workspace);
  }

  /// One sequence.
  void apply(View<Scalar> x, BlockCache& cache, Workspace& workspace,
             const RoutingObserver<Scalar>* observer = nullptr) const {
    apply(x, std::array{Run{&cache, x.rows()}}, workspace, observer);
  }

  /// Does only what fills the caches, for rows whose result nobody needs. Overwrites x.
  void prefill(View<Scalar> x, Runs<BlockCache> runs, Workspace& workspace,
               const SideInputs<Scalar>& side = {}) const {
    std::size_t count = branches_->size();
    while (count > 0 && !(*branches_)[count - 1].mixer->has_cache()) --count;
    run(x, runs, count, /*result_wanted=*/false, workspace, nullptr, side);
  }

 private:
  struct Branch {
    std::optional<Norm<Scalar>> norm;
    std::shared_ptr<const detail::AnyMixer<Scalar>> mixer;
    std::optional<Norm<Scalar>> output_norm;
    std::optional<Norm<Scalar>> sum_norm;
    double scale;
  };

  /// The first `count` branches.
  void run(View<Scalar> x, Runs<BlockCache> runs, std::size_t count, bool result_wanted, Workspace& workspace,
           const RoutingObserver<Scalar>* observer, const SideInputs<Scalar>& side) const {
    check(x, runs);
    if (x.rows() == 0) return;
    Scratch scratch(workspace);
    View<Scalar> input = parallel_ ? scratch.matrix<Scalar>(x.rows(), d_model_) : x;
    if (parallel_) assign(x, Target<Scalar>(input), workspace);
    View<Scalar> normed = scratch.matrix<Scalar>(x.rows(), d_model_);
    for (std::size_t index = 0; index < count; ++index) {
      const auto& [norm, mixer, output_norm, sum_norm, scale] = (*branches_)[index];
      if (norm)
        norm->apply(input, normed, workspace);
      else
        assign(input, Target<Scalar>(normed), workspace);
      if (!result_wanted && index + 1 == count)
        return mixer->apply(normed, runs, index, nullptr, workspace, observer, side);
      Scratch branch_scratch(workspace);
      const Target<Scalar> out =
          output_norm ? Target<Scalar>(branch_scratch.matrix<Scalar>(x.rows(), d_model_)) : add_to(x, scale);
      mixer->apply(normed, runs, index, &out, workspace, observer, side);
      if (output_norm) {
        output_norm->apply(out.view, out.view, workspace);
        assign(out.view, add_to(x, scale), workspace);
      }
      if (sum_norm) sum_norm->apply(x, x, workspace);
    }
  }

  void check(const View<Scalar>& x, Runs<BlockCache> runs) const {
    require_shape(x, x.rows(), d_model_, "x");
    if (!runs.empty() || has_cache()) validate(runs, x.rows());
    for (const Run<BlockCache>& each : runs) {
      require(each.cache->parts.size() == branches_->size(),
              "the cache is for a block of {} branches, not {}", each.cache->parts.size(), branches_->size());
    }
  }

  Index d_model_;
  bool parallel_;
  std::optional<double> gain_;
  detail::Shared<std::vector<Branch>> branches_;
};

}  // namespace gyre
