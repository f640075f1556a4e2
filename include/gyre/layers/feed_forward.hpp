#pragma once

#include <cstdint>
#include <format>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "gyre/kernels/experts.hpp"
#include "gyre/kernels/route.hpp"
#include "gyre/kernels/weights/weight_reader.hpp"
#include "gyre/layers/ffn_config.hpp"

namespace gyre {

/// A weighted sum of experts, which a router picks for each token. Dense is one expert and no router.
/// An immutable mixer.
template <Real Scalar>
class FeedForward {
 public:
  /// Reads `prefix` + router, and experts.E.gate, up and down.
  FeedForward(const FfnConfig& config, Index d_model, WeightReader<Scalar>& weights,
              const std::string& prefix = "")
      : config_(config),
        router_(read_router(config, d_model, weights, prefix)),
        experts_(read_experts(config, d_model, weights, prefix)) {}

  /// x and out are [rows, d_model], and may be the same.
  void apply(View<const Scalar> x, const Target<Scalar>& out, Workspace& workspace,
             const RoutingObserver<Scalar>* observer = nullptr) const {
    if (!config_.sparse()) return experts_.at(0).apply(x, out, workspace);
    const Index k = config_.top_k;
    const Index shared = config_.shared_expert ? 1 : 0;  // takes a last column of scores, choices and weights
    const Index routed = experts_.size() - shared;
    Scratch scratch(workspace);
    View<Scalar> scores = scratch.matrix<Scalar>(x.rows(), experts_.size());
    View<std::int32_t> chosen = scratch.matrix<std::int32_t>(x.rows(), k + shared);
    View<Scalar> weights = scratch.matrix<Scalar>(x.rows(), k + shared);

    router_.apply(x, scores, workspace);
    route(scores.columns(0, routed), config_.renormalize, chosen.columns(0, k), weights.columns(0, k),
          workspace);
    if (config_.shared_expert) {
      chosen.col(k).setConstant(static_cast<std::int32_t>(routed));
      if (config_.shared_gate == SharedGate::sigmoid)
        activate(scores.columns(routed, 1), Activation::sigmoid, weights.columns(k, 1), workspace);
      else
        assign_constant(Matrix<Scalar>::Ones(x.rows(), 1), weights.columns(k, 1), workspace);
    }
    if (observer != nullptr) {
      View<Scalar> probabilities = scores.columns(0, routed);
      softmax(probabilities, probabilities, workspace);
      (*observer)(chosen.columns(0, k), probabilities);
    }
    experts_.apply(x, chosen, weights, out, workspace);
  }

 private:
  static Linear<Scalar> read_router(const FfnConfig& config, Index d_model, WeightReader<Scalar>& weights,
                                    const std::string& prefix) {
    validate(config);
    if (!config.sparse()) return {};
    return weights.linear(prefix + "router", config.experts(), d_model, /*bias=*/false, Part::router,
                          Precision::stored);
  }

  static std::vector<Mlp<Scalar>> read_experts(const FfnConfig& config, Index d_model,
                                               WeightReader<Scalar>& weights, const std::string& prefix) {
    std::vector<Mlp<Scalar>> mlps;
    std::vector<std::int64_t> sizes;
    for (const Index width : config.widths) {
      const std::string name = std::format("{}experts.{}.", prefix, mlps.size());
      const auto read = [&](const char* role) {
        return weights.linear_after_norm(name + role, width, d_model, config.bias, Part::experts);
      };
      const std::int64_t before = weights.inventory().counts().total;
      const auto gate = config.gated ? std::optional(read("gate")) : std::nullopt;
      const auto up = read("up");
      mlps.emplace_back(gate, up, weights.linear(name + "down", d_model, width, config.bias, Part::experts),
                        config.activation);
      sizes.push_back(weights.inventory().counts().total - before);
    }
    if (config.shared_expert) sizes.pop_back();
    if (config.sparse()) weights.inventory().use_only(config.top_k, std::move(sizes));
    return mlps;
  }

  FfnConfig config_;
  Linear<Scalar> router_;
  Experts<Scalar> experts_;
};

}  // namespace gyre
