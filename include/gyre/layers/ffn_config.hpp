#pragma once

#include <vector>

#include "gyre/core/activation.hpp"
#include "gyre/core/error.hpp"
#include "gyre/core/format.hpp"

namespace gyre {

inline constexpr Index kMaxExperts = 1024;

template <Real Scalar>
class FeedForward;

/// What multiplies the shared expert's output: the sigmoid of its router score, or nothing.
enum class SharedGate { sigmoid, none };

/// The settings of a FeedForward layer.
struct FfnConfig {
  template <Real Scalar>
  using Layer = FeedForward<Scalar>;

  std::vector<Index> widths = {};  // hidden width of each expert, the shared one last
  Activation activation = Activation::gelu;
  bool gated = false;        // down(activation(gate x) * up x) rather than down(activation(up x))
  Index top_k = 0;           // routed experts per token; 0: one expert and no router
  bool renormalize = false;  // the chosen experts' probabilities are scaled to sum to 1
  bool shared_expert = false;
  SharedGate shared_gate = SharedGate::sigmoid;
  bool bias = false;

  /// A sparse layer's router has one row for each expert, the shared one included.
  [[nodiscard]] bool sparse() const { return top_k > 0; }
  [[nodiscard]] Index experts() const { return std::ssize(widths); }
  [[nodiscard]] Index routed_experts() const { return experts() - (shared_expert ? 1 : 0); }
  bool operator==(const FfnConfig&) const = default;
};

inline void validate(const FfnConfig& config) {
  require_in_range(config.experts(), 1, kMaxExperts, "the number of experts");
  for (const Index width : config.widths) require_in_range(width, 1, kMaxWidth, "an expert's width");
  const bool needs_router = config.experts() > 1 || config.shared_expert;
  require_in_range(config.top_k, needs_router ? 1 : 0, config.routed_experts(), "top_k");
}

}  // namespace gyre
