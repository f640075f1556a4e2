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
  for (const Segment<Scalar>& each : segments) each.cache->length_ += std::ssize(each.tokens);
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
    require(cache->layers_.is_at(cache->length()), "a mixer's cache did not go back to length {}",
            cache->length());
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
  const auto runs_in = [&](std::size_t layer, const auto& length_of) {
    for (std::size_t i = 0; i < runs.size(); ++i)
      runs[i] = {&pieces[i].cache->layers_.parts[layer], length_of(pieces[i])};
    return runs;
  };
  const auto all = [](const Segment<Scalar>& piece) { return std::ssize(piece.tokens); };
  const auto wanted = [](const Segment<Scalar>& piece) { return piece.outputs; };
  const auto unwanted = [&](const Segment<Scalar>& piece) { return all(piece) - wanted(piece); };

  const Index rows = std::ssize(chunk.places);
  const View<Scalar> x = scratch.matrix<Scalar>(rows, config().d_model);
  embed_chunk(chunk, x, workspace);
  if (options.hooks != nullptr && options.hooks->hidden_states)
    options.hooks->hidden_states(-1, chunk.places, x);

  // Rows without output only fill the last block's caches, unless someone is watching.
  const std::vector<Block<Scalar>>& blocks = layers().blocks;
  const bool observed = options.routing != nullptr || options.hooks != nullptr;
  const bool shortcut = !blocks.empty() && !observed;
  const std::size_t whole = blocks.size() - (shortcut ? 1 : 0);
  for (std::size_t layer = 0; layer < whole; ++layer) {
    if (observed) {
      run_observed(layer, x, runs_in(layer, all), chunk.places, workspace, options);
    } else {
      blocks[layer].apply(x, runs_in(layer, all), workspace);
    }
  }
  // From here on y holds the rows with output, and the top of x those without.
  View<Scalar> y = out.rows() == rows ? x : detail::take_wanted_rows(x, pieces, out.rows(), scratch);
  if (shortcut) {
    blocks.back().prefill(x.slice(0, rows - out.rows()), runs_in(whole, unwanted), workspace);
    blocks.back().apply(y, runs_in(whole, wanted), workspace);
  }

  layers().norm.apply(y, options.hidden_states ? out : y, workspace);
  if (options.hidden_states) return;
  layers().head.apply(y, write_to(out, config().logit_scale), workspace);
  if (const auto cap = config().logit_soft_cap) soft_cap(out, *cap, out, workspace);
}

template <Real Scalar>
void Transformer<Scalar>::embed_chunk(const detail::Chunk<Scalar>& chunk, View<Scalar> x,
                                      Workspace& workspace) const {
  Scratch scratch(workspace);
  const std::span ids = scratch.array<Token>(x.rows());
  auto next = ids.begin();
  for (const Segment<Scalar>& piece : chunk.pieces) next = std::ranges::copy(piece.tokens, next).out;
  embed(ids, layers().embedding, write_to(x, config().embedding_scale), workspace);
  if (config().learned_positions == 0) return;
  std::ranges::transform(chunk.places, ids.begin(),
                         [](TokenPlace place) { return static_cast<Token>(place.position); });
  embed(ids, layers().positions, add_to(x), workspace);
}

/// One block, with the routing log and the hooks told of it.
template <Real Scalar>
void Transformer<Scalar>::run_observed(std::size_t layer, View<Scalar> x, Runs<BlockCache> runs,
                                       std::span<const TokenPlace> places, Workspace& workspace,
                                       const StepOptions<Scalar>& options) const {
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
  layers().blocks[layer].apply(x, runs, workspace, &observer);
  if (hooks != nullptr && hooks->hidden_states) hooks->hidden_states(static_cast<Index>(layer), places, x);
}

}  // namespace gyre
