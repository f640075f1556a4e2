// How a Transformer and its caches are made.

namespace gyre {

template <Real Scalar>
Transformer<Scalar>::Transformer(Config config, const TensorSource& source, const BuildOptions& options) {
  const ParameterCounts counts = gyre::parameter_counts(config);
  WeightReader<Scalar> weights(source, options, counts.total);
  detail::ModelLayers<Scalar> read = detail::read_layers(config, weights);
  require(weights.inventory().counts() == counts, "a layer reads other parameters than it lists");
  std::size_t last_cached = 0;
  for (std::size_t layer = 0; layer < read.blocks.size(); ++layer) {
    if (read.blocks[layer].has_cache()) last_cached = layer;
  }
  parts_ =
      std::make_shared<const Parts>(std::move(config), counts, std::move(read), weights.bytes(), last_cached);
}

template <Real Scalar>
Transformer<Scalar>::Transformer(Config config, const NamedMatrices<Scalar>& matrices,
                                 const BuildOptions& options)
    : Transformer(std::move(config), named_weights(matrices), options) {
  std::set<std::string> expected;
  for (const Parameter& parameter : parameters()) expected.insert(parameter.name);
  for (const auto& named : matrices)
    require(expected.contains(named.first), "the model has no parameter {}", named.first);
}

template <Real Scalar>
SequenceCache<Scalar> Transformer<Scalar>::make_sequence_cache(const CacheOptions& options) const {
  std::vector<BlockCache> caches;
  for (const Block<Scalar>& block : layers().blocks) caches.push_back(block.make_cache(options));
  return SequenceCache<Scalar>(std::move(caches), options.capacity);
}

template <Real Scalar>
Cache<Scalar> Transformer<Scalar>::make_cache(Index batch, const CacheOptions& options) const {
  require_in_range(batch, 0, kMaxPositions, "the batch");
  Cache<Scalar> cache;
  for (Index row = 0; row < batch; ++row) cache.push_back(make_sequence_cache(options));
  return cache;
}

template <Real Scalar>
Index Transformer<Scalar>::cache_bytes_per_token(CacheFormat format) const {
  return make_sequence_cache({.format = format}).bytes_per_position();
}

}  // namespace gyre
