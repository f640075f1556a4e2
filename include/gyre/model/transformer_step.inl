// How segments of tokens go through the layers, a chunk at a time.

namespace gyre {

template <Real Scalar>
void Transformer<Scalar>::step(std::span<const Segment<Scalar>> segments, View<Scalar> out,
                               Workspace& workspace, const StepOptions<Scalar>& options) const {
  step_from(0, segments, out, workspace, options);
}

/// Hooks know the segments by their numbers from `first_sequence`.
template <Real Scalar>
void Transformer<Scalar>::step_from(Index first_sequence, std::span<const Segment<Scalar>> segments,
                                    View<Scalar> out, Workspace& workspace,
                                    const StepOptions<Scalar>& options) const {
  Scratch scratch(workspace);
  check(segments, out, options.hidden_states, scratch);
  if (options.routing != nullptr) options.routing->layers.resize(layers().blocks.size());
  for (const Segment<Scalar>& each : segments) {
    SequenceCache<Scalar>& cache = *each.cache;
    cache.reserve_tokens(cache.length() + std::ssize(each.tokens));
    if (cache.computed() == cache.length()) continue;
    const Segment<Scalar> lost{&cache, std::span(cache.tokens_).subspan(to_size(cache.computed())), 0};
    advance(0, {&lost, 1}, out.slice(0, 0), workspace, {.hidden_states = options.hidden_states});
  }
  advance(first_sequence, segments, out, workspace, options);
  for (const Segment<Scalar>& each : segments) each.cache->tokens_.append_range(each.tokens);
}

/// Lets the layers take in the segments' tokens: all of them or, if it throws, none.
template <Real Scalar>
void Transformer<Scalar>::advance(Index first_sequence, std::span<const Segment<Scalar>> segments,
                                  View<Scalar> out, Workspace& workspace,
                                  const StepOptions<Scalar>& options) const {
  Scratch scratch(workspace);
  try {
    Index written = 0;
    for (detail::Chunks<Scalar> chunks(segments, first_sequence, scratch); !chunks.done();) {
      const detail::Chunk<Scalar> chunk = chunks.next();
      const View<Scalar> rows = out.slice(written, detail::count_outputs(chunk.pieces));
      run_chunk(chunk, rows, workspace, options);
      written += rows.rows();
    }
  } catch (...) {
    // A cache's own length has not moved yet; this takes its layers back to it.
    for (const Segment<Scalar>& each : segments) each.cache->truncate(each.cache->length());
    throw;
  }
  for (const Segment<Scalar>& each : segments) each.cache->computed_ += std::ssize(each.tokens);
}

template <Real Scalar>
void Transformer<Scalar>::check(std::span<const Segment<Scalar>> segments, View<Scalar> out,
                                bool hidden_states, Scratch& scratch) const {
  const Index positions = config().learned_positions;
  const std::span caches = scratch.array<const void*>(std::ssize(segments));
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const auto& [cache, tokens, wanted] = segments[i];
    require(cache != nullptr, "segment {} has no cache", i);
    require(cache->layers_.parts.size() == layers().blocks.size(),
            "the cache has {} layers, but the model has {}", cache->layers_.parts.size(),
            layers().blocks.size());
    require(cache->layers_.is_at(cache->computed()), "a mixer's cache did not go back to length {}",
            cache->computed());
    require_in_range(wanted, 0, std::ssize(tokens), "the number of a segment's outputs");
    const Index length = cache->length() + std::ssize(tokens);
    require_in_range(length, 0, kMaxPositions, "a sequence's length");
    require(positions == 0 || length <= positions,
            "a sequence has {} tokens, but the model has learned only {} positions", length, positions);
    require_in_vocabulary(tokens, config().vocab_size);
    caches[i] = cache;
  }
  std::ranges::sort(caches);
  require(std::ranges::adjacent_find(caches) == caches.end(), "two segments share a cache");
  require_shape(out, detail::count_outputs(segments), output_width(hidden_states), "out");
}

template <Real Scalar>
void Transformer<Scalar>::run_chunk(const detail::Chunk<Scalar>& chunk, View<Scalar> out,
                                    Workspace& workspace, const StepOptions<Scalar>& options) const {
  const std::span pieces = chunk.pieces;
  Scratch scratch(workspace);
  const std::span runs = scratch.array<Run<BlockCache>>(std::ssize(pieces));
  const std::vector<Block<Scalar>>& blocks = layers().blocks;
  const auto runs_in = [&](std::size_t layer, const auto& length_of) {
    const std::size_t owner = to_size(blocks[layer].cache_layer().value_or(static_cast<Index>(layer)));
    for (std::size_t i = 0; i < runs.size(); ++i)
      runs[i] = {&pieces[i].cache->layers_.parts[owner], length_of(pieces[i])};
    return runs;
  };
  const auto all = [](const Segment<Scalar>& piece) { return std::ssize(piece.tokens); };
  const auto wanted = [](const Segment<Scalar>& piece) { return piece.outputs; };
  const auto unwanted = [&](const Segment<Scalar>& piece) { return all(piece) - wanted(piece); };
  const auto side = [width = config().layer_input_width](std::size_t layer, const View<Scalar>& inputs) {
    return SideInputs<Scalar>{.layer_input = inputs.columns(static_cast<Index>(layer) * width, width)};
  };

  const Index rows = std::ssize(chunk.places);
  const View<Scalar> x = scratch.matrix<Scalar>(rows, config().d_model);
  const View<Scalar> inputs = scratch.matrix<Scalar>(rows, config().layers() * config().layer_input_width);
  embed_chunk(chunk, x, inputs, workspace);
  if (options.hooks != nullptr && options.hooks->hidden_states)
    options.hooks->hidden_states(-1, chunk.places, x);

  // Rows without output go only as far as the last cache that they fill, unless someone is watching.
  const bool observed = options.routing != nullptr || options.hooks != nullptr;
  std::size_t layer = 0;
  for (; observed && layer < blocks.size(); ++layer)
    run_observed(layer, x, runs_in(layer, all), side(layer, inputs), chunk.places, workspace, options);
  for (; layer < parts().last_cached; ++layer)
    blocks[layer].apply(x, runs_in(layer, all), workspace, nullptr, side(layer, inputs));
  // From here on y holds the rows with output, and the top of x those without.
  View<Scalar> y = detail::take_wanted_rows(x, pieces, out.rows(), scratch);
  const View<Scalar> y_inputs = detail::take_wanted_rows(inputs, pieces, out.rows(), scratch);
  if (layer < blocks.size()) {
    const Index others = rows - out.rows();
    blocks[layer].prefill(x.slice(0, others), runs_in(layer, unwanted), workspace,
                          side(layer, inputs.slice(0, others)));
  }
  for (; layer < blocks.size(); ++layer)
    blocks[layer].apply(y, runs_in(layer, wanted), workspace, nullptr, side(layer, y_inputs));

  layers().norm.apply(y, options.hidden_states ? out : y, workspace);
  if (!options.hidden_states) layers().predict(config(), y, out, workspace);
}

template <Real Scalar>
void Transformer<Scalar>::embed_chunk(const detail::Chunk<Scalar>& chunk, View<Scalar> x,
                                      View<Scalar> layer_inputs, Workspace& workspace) const {
  Scratch scratch(workspace);
  const std::span ids = scratch.array<Token>(x.rows());
  auto next = ids.begin();
  for (const Segment<Scalar>& piece : chunk.pieces) next = std::ranges::copy(piece.tokens, next).out;
  const std::span places = scratch.array<Token>(x.rows());
  std::ranges::transform(chunk.places, places.begin(),
                         [](TokenPlace place) { return static_cast<Token>(place.position); });
  layers().embed(config(), ids, places, x, layer_inputs, workspace);
}

/// One block, with the routing log and the hooks told of it.
template <Real Scalar>
void Transformer<Scalar>::run_observed(std::size_t layer, View<Scalar> x, Runs<BlockCache> runs,
                                       const SideInputs<Scalar>& side, std::span<const TokenPlace> places,
                                       Workspace& workspace, const StepOptions<Scalar>& options) const {
  const Hooks<Scalar>* hooks = options.hooks;
  int routers = 0;
  const auto on_routing = [&](View<const std::int32_t> experts, View<const Scalar> probabilities) {
    if (hooks != nullptr && hooks->routing)
      hooks->routing(static_cast<Index>(layer), places, experts, probabilities);
    if (options.routing == nullptr || config().blocks[layer].sparse_ffn() == nullptr) return;
    require(++routers == 1, "layer {} has two routers; the routing log and the auxiliary loss take one",
            layer);
    options.routing->layers[layer].record(experts, probabilities);
  };
  const RoutingObserver<Scalar> observer = std::cref(on_routing);  // which allocates nothing
  layers().blocks[layer].apply(x, runs, workspace, &observer, side);
  if (hooks != nullptr && hooks->hidden_states) hooks->hidden_states(static_cast<Index>(layer), places, x);
}

}  // namespace gyre
