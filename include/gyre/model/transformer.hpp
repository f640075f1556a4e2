#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "gyre/kernels/embedding.hpp"
#include "gyre/kernels/weights/sources.hpp"
#include "gyre/model/batch.hpp"
#include "gyre/model/block.hpp"
#include "gyre/model/cache.hpp"
#include "gyre/model/parameters.hpp"
#include "gyre/model/presets.hpp"
#include "gyre/model/routing_log.hpp"
#include "gyre/model/segment.hpp"

namespace gyre {

/// What `Transformer::step` gives besides logits.
template <Real Scalar>
struct StepOptions {
  bool hidden_states = false;     // rows of d_model after the final norm, instead of logits
  RoutingLog* routing = nullptr;  // gets every token's routing
  const Hooks<Scalar>* hooks = nullptr;
};

/// What `Transformer::forward` reads and gives besides ids and logits.
template <Real Scalar>
struct ForwardOptions {
  Mask mask = {};                  // of the ids, or of the cached tokens and then the ids; empty: no padding
  Cache<Scalar>* cache = nullptr;  // is continued
  bool collect_routing = false;
  bool last_only = false;      // output for each row's last visible token only
  bool hidden_states = false;  // fill `hidden` instead of `logits`
  Workspace* workspace = nullptr;
  const Hooks<Scalar>* hooks = nullptr;
};

/// What `Transformer::forward` returns.
template <Real Scalar>
struct Output {
  Matrix<Scalar> logits;  // [batch * time, vocab_size], or [batch, vocab_size]; 0 at padding
  Matrix<Scalar> hidden;  // the same with d_model columns
  Scalar aux_loss{0};
  std::vector<Matrix<std::int32_t>> routing;  // for each sparse layer [batch * time, top_k]; -1 at padding
};

/// A decoder-only transformer. Immutable, so threads share one freely; copies share the weights.
template <Real Scalar>
class Transformer {
 public:
  Transformer(Config config, const TensorSource& source, const BuildOptions& options = {});

  Transformer(Config config, std::uint64_t seed, const BuildOptions& options = {})
      : Transformer(std::move(config), random_weights(seed), options) {}

  /// From the caller's matrices, named and shaped as `parameters(config)` lists them.
  Transformer(Config config, const NamedMatrices<Scalar>& matrices, const BuildOptions& options = {});

  [[nodiscard]] const Config& config() const { return parts().config; }
  [[nodiscard]] ParameterCounts parameter_counts() const { return parts().counts; }
  [[nodiscard]] std::vector<Parameter> parameters() const { return gyre::parameters(config()); }
  [[nodiscard]] Index weight_bytes() const { return parts().bytes; }
  /// Takes hidden states to logits, but for the config's scale and soft cap.
  [[nodiscard]] const Linear<Scalar>& head() const { return layers().head; }
  [[nodiscard]] Index cache_bytes_per_token(CacheFormat format = CacheFormat::full) const;

  [[nodiscard]] SequenceCache<Scalar> make_sequence_cache(const CacheOptions& options = {}) const;
  [[nodiscard]] Cache<Scalar> make_cache(Index batch = 1, const CacheOptions& options = {}) const;

  /// A padded batch of ids [batch, time]. If this throws, the cache is as it was.
  Output<Scalar> forward(const TokenMatrix& ids, const ForwardOptions<Scalar>& options = {}) const;

  /// The one path under `forward` and sessions. Appends each segment to its cache and writes the rows asked
  /// for to `out`, in order. With a warm workspace it allocates only to grow a cache or the routing log.
  /// If it throws, the caches are as they were.
  void step(std::span<const Segment<Scalar>> segments, View<Scalar> out, Workspace& workspace,
            const StepOptions<Scalar>& options = {}) const;

 private:
  struct Parts {
    Config config;
    ParameterCounts counts;
    detail::ModelLayers<Scalar> layers;
    Index bytes;
    std::size_t last_cached;  // the last block with a cache of its own, or else 0
  };

  [[nodiscard]] const Parts& parts() const {
    require(parts_ != nullptr, "this model has been moved from");
    return *parts_;
  }
  [[nodiscard]] const detail::ModelLayers<Scalar>& layers() const { return parts().layers; }
  [[nodiscard]] Index output_width(bool hidden_states) const {
    return hidden_states ? config().d_model : config().vocab_size;
  }

  void step_batch(const detail::VisibleTokens& visible, const ForwardOptions<Scalar>& options,
                  View<Scalar> out, RoutingLog* log) const;
  void step_from(Index first_sequence, std::span<const Segment<Scalar>> segments, View<Scalar> out,
                 Workspace& workspace, const StepOptions<Scalar>& options) const;
  void check(std::span<const Segment<Scalar>> segments, View<Scalar> out, bool hidden_states,
             Scratch& scratch) const;
  void advance(Index first_sequence, std::span<const Segment<Scalar>> segments, View<Scalar> out,
               Workspace& workspace, const StepOptions<Scalar>& options) const;
  void run_chunk(const detail::Chunk<Scalar>& chunk, View<Scalar> out, Workspace& workspace,
                 const StepOptions<Scalar>& options) const;
  void embed_chunk(const detail::Chunk<Scalar>& chunk, View<Scalar> x, View<Scalar> layer_inputs,
                   Workspace& workspace) const;
  void run_observed(std::size_t layer, View<Scalar> x, Runs<BlockCache> runs, const SideInputs<Scalar>& side,
                    std::span<const TokenPlace> places, Workspace& workspace,
                    const StepOptions<Scalar>& options) const;

  std::shared_ptr<const Parts> parts_;
};

}  // namespace gyre

// Defined outside the class, so that `extern template` spares their compilation.
#include "gyre/model/transformer_build.inl"
#include "gyre/model/transformer_forward.inl"
#include "gyre/model/transformer_step.inl"

#ifdef GYRE_SEPARATE_COMPILATION
extern template class gyre::Transformer<float>;
extern template class gyre::Transformer<double>;
#endif
