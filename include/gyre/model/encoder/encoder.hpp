#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "gyre/kernels/weights/sources.hpp"
#include "gyre/model/batch.hpp"
#include "gyre/model/encoder/encoder_layers.hpp"
#include "gyre/model/parameters.hpp"

namespace gyre {

/// What `Encoder::forward` reads besides ids.
struct EncoderForwardOptions {
  Mask mask = {};                // empty: no padding
  TokenMatrix token_types = {};  // empty: all 0
  Workspace* workspace = nullptr;
};

/// What `Encoder::forward` returns.
template <Real Scalar>
struct EncoderOutput {
  Matrix<Scalar> hidden;  // [batch * time, d_model]; 0 at padding
  Matrix<Scalar> logits;  // [batch, labels], of a classifier; else empty
};

/// A transformer in which each token sees its whole sequence. Immutable, so threads share one freely; copies
/// share the weights.
template <Real Scalar>
class Encoder {
 public:
  /// Is given the number of an input and its hidden states [tokens, d_model], which last only for the call.
  using Visitor = detail::CallableRef<void(Index input, View<const Scalar> hidden)>;

  Encoder(Config config, const TensorSource& source, const BuildOptions& options = {});
  Encoder(Config config, std::uint64_t seed, const BuildOptions& options = {})
      : Encoder(std::move(config), random_weights(seed), options) {}

  [[nodiscard]] const Config& config() const { return parts_->config; }
  [[nodiscard]] ParameterCounts parameter_counts() const { return parts_->counts; }
  [[nodiscard]] Index weight_bytes() const { return parts_->bytes; }

  /// A padded batch of ids [batch, time].
  EncoderOutput<Scalar> forward(const TokenMatrix& ids, const EncoderForwardOptions& options = {}) const;

  /// The one path under `forward`. Runs sequences of any lengths with no padding, and calls `visit` for each
  /// in order, on the caller's thread. It allocates only to grow the workspace.
  void encode(std::span<const EncoderInput> inputs, Workspace& workspace, Visitor visit) const;

  /// A classifier's head: from one sequence's hidden states to `logits` [1, labels].
  void classify(View<const Scalar> hidden, View<Scalar> logits, Workspace& workspace) const;

 private:
  struct Parts {
    Config config;
    ParameterCounts counts;
    detail::EncoderLayers<Scalar> layers;
    Index bytes;
  };

  [[nodiscard]] const EncoderConfig& settings() const { return encoder_of(config()); }
  void check(const EncoderInput& input) const;
  void run_chunk(std::span<const EncoderInput> chunk, View<Scalar> x, Workspace& workspace) const;

  detail::Shared<Parts> parts_;
};

}  // namespace gyre

// Defined outside the class, so that `extern template` spares their compilation.
#include "gyre/model/encoder/encoder.inl"

#ifdef GYRE_SEPARATE_COMPILATION
extern template class gyre::Encoder<float>;
#endif
