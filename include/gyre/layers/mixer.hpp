#pragma once

#include <concepts>
#include <span>

#include "gyre/kernels/kv_cache.hpp"
#include "gyre/kernels/run.hpp"
#include "gyre/kernels/target.hpp"

// What a layer must offer to be a branch of a block. docs/extending.md has the optional members, and an
// example.

namespace gyre {

/// What a mixer remembers of one sequence. `truncate(n)`, for n up to `length()`, goes back to the first n
/// positions or, if it cannot, to fewer; it must not throw. Copies are independent.
template <class Cache>
concept MixerCache = std::copyable<Cache> && requires(Cache cache, const Cache& held, Index positions) {
  { held.length() } -> std::convertible_to<Index>;
  cache.truncate(positions);
};

/// What a model hands its blocks besides x. What it does not have is empty.
template <class Scalar>
struct SideInputs {
  View<const Scalar> layer_input = {};    // [rows, Config::layer_input_width], this layer's own
  std::span<const Index> lengths = {};    // in an encoder: of the whole sequences that the rows are
  View<const Scalar> position_bias = {};  // as `varlen_attention` takes it
};

/// Treats each row of x [rows, d_model] on its own.
template <class Layer, class Scalar>
concept StatelessMixer = requires(const Layer& layer, View<const Scalar> x, const Target<Scalar>& out,
                                  Workspace& workspace) { layer.apply(x, out, workspace); };

/// Has no cache either, but reads the side inputs.
template <class Layer, class Scalar>
concept SideInputMixer =
    requires(const Layer& layer, View<const Scalar> x, const SideInputs<Scalar>& side,
             const Target<Scalar>& out, Workspace& workspace) { layer.apply(x, side, out, workspace); };

/// Lets each row depend on the earlier rows of its sequence, through a type of cache that it names.
template <class Layer, class Scalar>
concept CachedMixer =
    MixerCache<typename Layer::Cache> &&
    requires(const Layer& layer, View<const Scalar> x, Runs<typename Layer::Cache> runs,
             const Target<Scalar>& out, Workspace& workspace) { layer.apply(x, runs, out, workspace); };

/// The cache is its own.
template <class Layer, class Scalar>
concept StatefulMixer = CachedMixer<Layer, Scalar> && requires(const Layer& layer) {
  { layer.make_cache(CacheOptions{}) } -> std::same_as<typename Layer::Cache>;
};

/// It only reads the cache of its branch in an earlier layer, which has taken in the rows already.
template <class Layer, class Scalar>
concept SharedCacheMixer = CachedMixer<Layer, Scalar> && requires(const Layer& layer) {
  { layer.cache_layer() } -> std::convertible_to<Index>;
};

template <class Layer, class Scalar>
concept Mixer = StatelessMixer<Layer, Scalar> || SideInputMixer<Layer, Scalar> ||
                StatefulMixer<Layer, Scalar> || SharedCacheMixer<Layer, Scalar>;

}  // namespace gyre
