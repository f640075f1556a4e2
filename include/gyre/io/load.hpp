#pragma once

#include <filesystem>
#include <span>

#include "gyre/io/checkpoint.hpp"
#include "gyre/io/load_options.hpp"
#include "gyre/model/encoder/encoder.hpp"
#include "gyre/model/transformer.hpp"

namespace gyre {
namespace detail {

inline TensorSource source_for(const Checkpoint& checkpoint, const LoadOptions& options) {
  const Weights saved = checkpoint.weights();
  require(saved == Weights::stored || options.weights == Weights::stored || options.weights == saved,
          "the model is quantized to {}; for {}, use the model that it was made from", name_of(saved),
          name_of(options.weights));
  return checkpoint.source(options.progress);
}

}  // namespace detail

/// Reads the weights of a checkpoint that is already open, by `options`' weights, pool and progress.
template <class Scalar = float>
Transformer<Scalar> load(const Checkpoint& checkpoint, const LoadOptions& options = {}) {
  return {checkpoint.config(), detail::source_for(checkpoint, options), options.build()};
}

/// Loads a model's folder, its folder in Hugging Face's cache, a weights file or a shard index.
/// docs/checkpoints.md lists what loads and what is refused.
template <class Scalar = float>
Transformer<Scalar> load(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return load<Scalar>(Checkpoint(path, options), options);
}

/// Loads the bytes of one safetensors file or torch.save archive. The model keeps no reference to them.
template <class Scalar = float>
Transformer<Scalar> load(std::span<const std::byte> bytes, const LoadOptions& options = {}) {
  return load<Scalar>(Checkpoint(bytes, options), options);
}

/// The same for an encoder.
template <class Scalar = float>
Encoder<Scalar> load_encoder(const Checkpoint& checkpoint, const LoadOptions& options = {}) {
  return {checkpoint.config(), detail::source_for(checkpoint, options), options.build()};
}

template <class Scalar = float>
Encoder<Scalar> load_encoder(const std::filesystem::path& path, const LoadOptions& options = {}) {
  return load_encoder<Scalar>(Checkpoint(path, options), options);
}

#ifdef GYRE_SEPARATE_COMPILATION
extern template Transformer<float> load<float>(const std::filesystem::path&, const LoadOptions&);
extern template Transformer<double> load<double>(const std::filesystem::path&, const LoadOptions&);
#endif

}  // namespace gyre
