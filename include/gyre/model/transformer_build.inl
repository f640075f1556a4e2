// How a Transformer and its caches are made.

namespace gyre {

template <class Scalar>
Transformer<Scalar>::Transformer(Config config, const TensorSource& source, const BuildOptions& options) {
  WeightReader<Scalar> weights(source, options, gyre::parameter_counts(config).total);
  const double epsilon = config.norm_epsilon.value_or(kNormEpsilon<Scalar>);
  const Linear<Scalar> embedding = weights.linear("embedding", config.vocab_size, config.d_model);
  std::vector<Block<Scalar>> blocks;
  for (const BlockConfig& block : config.blocks) {
    blocks.emplace_back(block, config.d_model, weights, std::format("blocks.{}.", blocks.size()), epsilon);
  }
  const RmsNorm<Scalar> norm = weights.norm("norm", config.d_model, epsilon);
  const Linear<Scalar> head =
      config.tied_head ? embedding : weights.linear("head", config.vocab_size, config.d_model);
  layers_ = std::make_shared<const Layers>(
      Layers{std::move(config), embedding, std::move(blocks), norm, head, weights.bytes()});
}

template <class Scalar>
Transformer<Scalar>::Transformer(Config config, const NamedMatrices<Scalar>& matrices,
                                 const BuildOptions& options)
    : Transformer(std::move(config), named_weights(matrices), options) {
  std::set<std::string> expected;
  for (const Parameter& parameter : parameters()) expected.insert(parameter.name);
  for (const auto& named : matrices)
    require(expected.contains(named.first), "the model has no parameter {}", named.first);
}

template <class Scalar>
SequenceCache<Scalar> Transformer<Scalar>::make_sequence_cache(const CacheOptions& options) const {
  std::vector<KvCache<Scalar>> caches;
  for (const Block<Scalar>& block : layers().blocks) caches.push_back(block.make_cache(options));
  return SequenceCache<Scalar>(std::move(caches));
}

template <class Scalar>
Cache<Scalar> Transformer<Scalar>::make_cache(Index batch, const CacheOptions& options) const {
  require_in_range(batch, 0, kMaxPositions, "the batch");
  Cache<Scalar> cache;
  for (Index row = 0; row < batch; ++row) cache.push_back(make_sequence_cache(options));
  return cache;
}

template <class Scalar>
Index Transformer<Scalar>::cache_bytes_per_token(CacheFormat format) const {
  Index bytes = 0;
  for (const Block<Scalar>& block : layers().blocks)
    bytes += block.make_cache({.format = format}).bytes_per_position();
  return bytes;
}

}  // namespace gyre
