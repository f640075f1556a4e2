#pragma once

#include <concepts>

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

/// Treats each row of x [rows, d_model] on its own.
template <class Layer, class Scalar>
concept StatelessMixer = requires(const Layer& layer, View<const Scalar> x, const Target<Scalar>& out,
                                  Workspace& workspace) { layer.apply(x, out, workspace); };

/// Lets each row depend on the earlier rows of its sequence, through a cache of its own type.
template <class Layer, class Scalar>
concept StatefulMixer = MixerCache<typename Layer::Cache> &&
                        requires(const Layer& layer, View<const Scalar> x, Runs<typename Layer::Cache> runs,
                                 const Target<Scalar>& out, Workspace& workspace) {
                          { layer.make_cache(CacheOptions{}) } -> std::same_as<typename Layer::Cache>;
                          layer.apply(x, runs, out, workspace);
                        };

template <class Layer, class Scalar>
concept Mixer = StatelessMixer<Layer, Scalar> || StatefulMixer<Layer, Scalar>;

}  // namespace gyre
