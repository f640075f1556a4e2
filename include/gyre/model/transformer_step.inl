// How segments of tokens go through the layers, a chunk at a time.

namespace gyre {

template <class Scalar>
void Transformer<Scalar>::step(std::span<const Segment<Scalar>> segments, View<Scalar> out,
                               Workspace& workspace, const StepOptions& options) const {
  detail::Scratch scratch(workspace);
  check(segments, out, options.hidden_states, scratch);
  if (options.routing != nullptr) options.routing->layers.resize(layers().blocks.size());
  try {
    Index written = 0;
    for (detail::Chunks<Scalar> chunks(segments, scratch); !chunks.done();) {
      const std::span<const Segment<Scalar>> pieces = chunks.next();
      const View<Scalar> rows = out.slice(written, detail::count_outputs(pieces));
      run_chunk(pieces, rows, workspace, options);
      written += rows.rows();
    }
  } catch (...) {
    // A cache's own length has not moved yet; this takes its layers back to it.
    for (const Segment<Scalar>& each : segments) each.cache->truncate(each.cache->length());
    throw;
  }
  for (const Segment<Scalar>& each : segments) each.cache->length_ += std::ssize(each.tokens);
}

template <class Scalar>
void Transformer<Scalar>::check(std::span<const Segment<Scalar>> segments, View<Scalar> out,
                                bool hidden_states, detail::Scratch& scratch) const {
  const std::span caches = scratch.array<std::int64_t>(std::ssize(segments));  // their addresses
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const auto& [cache, tokens, wanted] = segments[i];
    require(cache != nullptr, "segment {} has no cache", i);
    require(cache->layers_.size() == layers().blocks.size(), "the cache has {} layers, but the model has {}",
            cache->layers_.size(), layers().blocks.size());
    require_in_range(wanted, 0, std::ssize(tokens), "the number of a segment's outputs");
    require_in_range(cache->length() + std::ssize(tokens), 0, kMaxPositions, "a sequence's length");
    for (const Token token : tokens) require_in_range(token, 0, config().vocab_size - 1, "a token id");
    caches[i] = reinterpret_cast<std::intptr_t>(cache);
  }
  detail::sort_keys(caches);
  for (std::size_t i = 1; i < caches.size(); ++i)
    require(caches[i - 1] != caches[i], "two segments share a cache");
  detail::require_shape(out, detail::count_outputs(segments), output_width(hidden_states), "out");
}

template <class Scalar>
void Transformer<Scalar>::run_chunk(std::span<const Segment<Scalar>> pieces, View<Scalar> out,
                                    Workspace& workspace, const StepOptions& options) const {
  detail::Scratch scratch(workspace);
  const std::span runs = scratch.array<Run<Scalar>>(std::ssize(pieces));
  const auto runs_in = [&](std::size_t layer, const auto& length_of) {
    for (std::size_t i = 0; i < runs.size(); ++i)
      runs[i] = {&pieces[i].cache->layers_[layer], length_of(pieces[i])};
    return runs;
  };
  const auto all = [](const Segment<Scalar>& piece) { return std::ssize(piece.tokens); };
  const auto wanted = [](const Segment<Scalar>& piece) { return piece.outputs; };
  const auto unwanted = [&](const Segment<Scalar>& piece) { return all(piece) - wanted(piece); };

  const Index rows = detail::count_tokens(pieces);
  const View<Scalar> x = scratch.matrix<Scalar>(rows, config().d_model);
  embed(pieces, x, workspace);

  // Of rows without output, the last block needs only keys and values, unless their routing is wanted.
  const std::vector<Block<Scalar>>& blocks = layers().blocks;
  const bool shortcut = !blocks.empty() && options.routing == nullptr;
  const std::size_t whole = blocks.size() - (shortcut ? 1 : 0);
  for (std::size_t layer = 0; layer < whole; ++layer) {
    blocks[layer].apply(x, runs_in(layer, all), workspace,
                        options.routing ? &options.routing->layers[layer] : nullptr);
  }
  // From here on y holds the rows with output, and the top of x those without.
  View<Scalar> y = out.rows() == rows ? x : detail::take_wanted_rows(x, pieces, out.rows(), scratch);
  if (shortcut && out.rows() < rows)
    blocks.back().remember(x.slice(0, rows - out.rows()), runs_in(whole, unwanted), workspace);
  if (shortcut) blocks.back().apply(y, runs_in(whole, wanted), workspace);

  layers().norm.apply(y, options.hidden_states ? out : y, workspace);
  if (options.hidden_states) return;
  detail::multiply_rows<Scalar>(layers().head.affine(), y,
                                detail::into(out, static_cast<Scalar>(config().logit_scale)), workspace);
}

template <class Scalar>
void Transformer<Scalar>::embed(std::span<const Segment<Scalar>> pieces, View<Scalar> x,
                                const Workspace& workspace) const {
  const detail::WeightView table = layers().embedding.affine().weights;
  const auto scale = static_cast<Scalar>(config().embedding_scale);
  Index first = 0;
  for (const Segment<Scalar>& piece : pieces) {
    workspace.for_each(std::ssize(piece.tokens), 4 * x.cols(), [&](Index i) {
      detail::dispatch(
          detail::UnpackJob<Scalar>{table, piece.tokens[to_size(i)], scale, x.row_data(first + i)},
          table.quantized);
    });
    first += std::ssize(piece.tokens);
  }
}

}  // namespace gyre
