#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "gyre/kernels/route.hpp"
#include "gyre/kernels/weights/weight_reader.hpp"
#include "gyre/model/block_config.hpp"
#include "gyre/model/cache.hpp"

// How a block holds mixers of any type. gyre's own and a user's go through the same code.

namespace gyre {
namespace detail {

template <class Scalar>
class AnyMixer {
 public:
  virtual ~AnyMixer() = default;

  [[nodiscard]] virtual bool has_cache() const = 0;
  [[nodiscard]] virtual std::optional<Index> cache_layer() const = 0;
  [[nodiscard]] virtual AnyCache make_cache(const CacheOptions& options) const = 0;

  /// The mixer's own cache is number `branch` of each run's. With no `out`, only the caches are wanted.
  virtual void apply(View<const Scalar> x, Runs<BlockCache> runs, std::size_t branch,
                     const Target<Scalar>* out, Workspace& workspace, const RoutingObserver<Scalar>* observer,
                     const SideInputs<Scalar>& side) const = 0;
};

template <class Scalar, Mixer<Scalar> Layer>
class MixerOf final : public AnyMixer<Scalar> {
 public:
  explicit MixerOf(Layer layer) : layer_(std::move(layer)) {}

  [[nodiscard]] bool has_cache() const override { return StatefulMixer<Layer, Scalar>; }

  [[nodiscard]] std::optional<Index> cache_layer() const override {
    if constexpr (SharedCacheMixer<Layer, Scalar>) return layer_.cache_layer();
    return std::nullopt;
  }

  [[nodiscard]] AnyCache make_cache([[maybe_unused]] const CacheOptions& options) const override {
    if constexpr (StatefulMixer<Layer, Scalar>) return {std::in_place, layer_.make_cache(options)};
    return {};
  }

  void apply(View<const Scalar> x, [[maybe_unused]] Runs<BlockCache> runs,
             [[maybe_unused]] std::size_t branch, const Target<Scalar>* out, Workspace& workspace,
             [[maybe_unused]] const RoutingObserver<Scalar>* observer,
             [[maybe_unused]] const SideInputs<Scalar>& side) const override {
    if constexpr (CachedMixer<Layer, Scalar>) {
      apply_with_caches<typename Layer::Cache>(x, runs, branch, out, workspace);
    } else if constexpr (SideInputMixer<Layer, Scalar>) {
      layer_.apply(x, side, *out, workspace);
    } else if constexpr (requires { layer_.apply(x, *out, workspace, observer); }) {
      layer_.apply(x, *out, workspace, observer);
    } else {
      layer_.apply(x, *out, workspace);
    }
  }

 private:
  template <class Cache>
  void apply_with_caches(View<const Scalar> x, Runs<BlockCache> runs, std::size_t branch,
                         const Target<Scalar>* out, Workspace& workspace) const {
    Scratch scratch(workspace);
    const std::span room = scratch.array<Run<Cache>>(std::ssize(runs));
    const std::span ends = scratch.array<Index>(std::ssize(runs));
    std::size_t count = 0;
    for (const auto& [cache, rows] : runs) {
      if (rows == 0) continue;
      room[count] = {&cache->parts[branch].template as<Cache>(), rows};
      ends[count] = room[count].cache->length() + (has_cache() ? rows : 0);
      ++count;
    }
    const Runs<Cache> own = room.first(count);
    if (out != nullptr) {
      layer_.apply(x, own, *out, workspace);
    } else if constexpr (requires(Layer layer) { layer.prefill(x, own, workspace); }) {
      layer_.prefill(x, own, workspace);
    } else {
      layer_.apply(x, own, Target<Scalar>(scratch.matrix<Scalar>(x.rows(), x.cols())), workspace);
    }
    for (std::size_t i = 0; i < count; ++i) {
      require(own[i].cache->length() == ends[i],
              "a mixer left its cache at length {}, where its rows end at {}", own[i].cache->length(),
              ends[i]);
    }
  }

  Layer layer_;
};

template <class Scalar>
using MixerBuilder = std::function<std::shared_ptr<const AnyMixer<Scalar>>(
    WeightReader<Scalar>& weights, Index d_model, const std::string& prefix, const NormConfig& norm)>;

/// Null if the reader only lists.
template <class Layer, class Scalar, class Settings>
std::shared_ptr<const AnyMixer<Scalar>> build_mixer(const Settings& settings, WeightReader<Scalar>& weights,
                                                    Index d_model, const std::string& prefix,
                                                    [[maybe_unused]] const NormConfig& norm) {
  Layer layer = [&] {
    if constexpr (requires { Layer(settings, d_model, weights, prefix, norm); }) {
      return Layer(settings, d_model, weights, prefix, norm);
    } else {
      return Layer(settings, d_model, weights, prefix);
    }
  }();
  if (weights.only_lists()) return nullptr;
  return std::make_shared<const MixerOf<Scalar, Layer>>(std::move(layer));
}

template <class Scalar, class Settings>
auto make_mixer(const Settings& settings, WeightReader<Scalar>& weights, Index d_model,
                const std::string& prefix, const NormConfig& norm) {
  return build_mixer<typename Settings::template Layer<Scalar>>(settings, weights, d_model, prefix, norm);
}

template <class Scalar>
std::shared_ptr<const AnyMixer<Scalar>> make_mixer(const CustomMixer& mixer, WeightReader<Scalar>& weights,
                                                   Index d_model, const std::string& prefix,
                                                   const NormConfig& norm) {
  if (weights.only_lists()) {
    mixer.list(weights.inventory(), d_model, prefix, norm);
    return nullptr;
  }
  const auto* build = std::any_cast<MixerBuilder<Scalar>>(&mixer.build);
  require(build != nullptr, "the custom mixer {}* is for another scalar than the model's", prefix);
  return (*build)(weights, d_model, prefix, norm);
}

}  // namespace detail

/// Your own mixer for a BranchConfig, in a model of this Scalar. It is built as
/// `Layer(settings, d_model, weights, prefix)`, with the model's NormConfig as a fifth argument if it takes
/// one.
template <class Layer, Real Scalar = float, class Settings>
CustomMixer custom_mixer(Settings settings) {
  static_assert(Mixer<Layer, Scalar>,
                "a mixer has `apply(View<const Scalar>, const Target<Scalar>&, Workspace&) const`; or else a "
                "copyable type Cache with "
                "length() and truncate(), `Cache make_cache(const CacheOptions&) const`, and Runs<Cache> as "
                "apply's second argument");
  if constexpr (Mixer<Layer, Scalar>) {
    const detail::MixerBuilder<Scalar> build =
        std::bind_front(detail::build_mixer<Layer, Scalar, Settings>, std::move(settings));
    const auto list = [build](Inventory& inventory, Index d_model, const std::string& prefix,
                              const NormConfig& norm) {
      WeightReader<Scalar> weights(inventory);
      build(weights, d_model, prefix, norm);
    };
    return {list, build};
  }
  return {};
}

}  // namespace gyre
