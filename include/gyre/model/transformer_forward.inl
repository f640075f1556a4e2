// How tokens go through a Transformer.

namespace gyre {

template <class Scalar>
Output<Scalar> Transformer<Scalar>::forward(const TokenMatrix& ids,
                                            const ForwardOptions<Scalar>& options) const {
  const Index batch = ids.rows();
  const Index cached = options.cache != nullptr ? std::ssize(*options.cache) : batch;
  require(cached == batch, "the cache holds ", cached, " sequences, but the ids have ", batch, " rows");
  const detail::VisibleTokens visible(ids, options.mask, options.cache);

  // Without the caller's cache, a few sequences at a time take turns in a small one.
  Cache<Scalar> borrowed = make_cache(options.cache != nullptr ? 0 : (std::min)(batch, Index{16}));
  Cache<Scalar>& cache = options.cache != nullptr ? *options.cache : borrowed;
  std::vector<Segment<Scalar>> segments;
  std::vector<Index> nonempty_rows;
  for (Index row = 0; row < batch; ++row) {
    const std::span<const Token> tokens = visible.of_row(row);
    if (tokens.empty()) continue;
    segments.push_back({&cache[options.cache != nullptr ? to_size(row) : segments.size() % cache.size()],
                        tokens, options.last_only ? 1 : std::ssize(tokens)});
    nonempty_rows.push_back(row);
  }

  Output<Scalar> output;
  Matrix<Scalar>& out = options.hidden_states ? output.hidden : output.logits;
  out.resize(options.last_only ? batch : ids.size(),
             options.hidden_states ? config().d_model : config().vocab_size);
  const auto sparse = [](const BlockConfig& block) { return block.ffn.sparse(); };
  for (const BlockConfig& block : config().blocks) {
    if (options.collect_routing && sparse(block)) output.routing.emplace_back(ids.size(), block.ffn.top_k);
  }
  RoutingLog log;
  const bool routes = std::any_of(config().blocks.begin(), config().blocks.end(), sparse);
  Workspace own_workspace;
  Workspace& workspace = options.workspace != nullptr ? *options.workspace : own_workspace;
  Index written = 0;
  for (std::size_t first = 0; first < segments.size(); first += cache.size()) {
    const auto turn = std::span(segments).subspan(first, (std::min)(cache.size(), segments.size() - first));
    Index rows = 0;
    for (const Segment<Scalar>& segment : turn) rows += segment.outputs;
    for (SequenceCache<Scalar>& sequence : borrowed) sequence.clear();
    step(turn, view_of(out).slice(written, rows), workspace,
         {options.hidden_states, routes ? &log : nullptr});
    written += rows;
  }

  detail::spread_rows<Scalar>(out, options.last_only ? nonempty_rows : visible.places(), 0);
  output.aux_loss = static_cast<Scalar>(aux_loss(config(), log));
  auto routing = output.routing.begin();
  for (std::size_t layer = 0; routing != output.routing.end(); ++layer) {
    if (!sparse(config().blocks[layer])) continue;
    if (!log.layers.empty())
      std::copy(log.layers[layer].chosen.begin(), log.layers[layer].chosen.end(), routing->data());
    detail::spread_rows(*routing++, visible.places(), -1);
  }
  return output;
}

template <class Scalar>
void Transformer<Scalar>::step(std::span<const Segment<Scalar>> segments, View<Scalar> out,
                               Workspace& workspace, const StepOptions& options) const {
  detail::Scratch scratch(workspace);
  check(segments, out, options.hidden_states, scratch);
  if (options.routing != nullptr) options.routing->layers.resize(layers_->blocks.size());
  Index left = 0;
  for (const Segment<Scalar>& segment : segments) left += std::ssize(segment.tokens);

  // Cut the segments into pieces that fill chunks of about equal size.
  const std::span pieces = scratch.array<Segment<Scalar>>(std::ssize(segments));
  auto segment = segments.begin();
  Index taken = 0;  // of that segment's tokens
  Index written = 0;
  try {
    while (left > 0) {
      const Index rows = divide_up(left, divide_up(left, kChunkRows));
      std::size_t count = 0;
      Index outputs = 0;
      for (Index room = rows; room > 0;) {
        const Index rest = std::ssize(segment->tokens) - taken;
        const Index length = (std::min)(room, rest);
        const Index wanted = std::clamp(segment->outputs - (rest - length), Index{0}, length);
        pieces[count++] = {segment->cache, segment->tokens.subspan(to_size(taken), to_size(length)), wanted};
        outputs += wanted;
        room -= length;
        taken = length < rest ? taken + length : 0;
        if (length == rest) ++segment;
      }
      run_chunk(pieces.first(count), rows, out.slice(written, outputs), workspace, options);
      written += outputs;
      left -= rows;
    }
  } catch (...) {
    for (const Segment<Scalar>& each : segments) each.cache->truncate(each.cache->length());
    throw;
  }
  for (const Segment<Scalar>& each : segments) each.cache->length_ += std::ssize(each.tokens);
}

template <class Scalar>
void Transformer<Scalar>::check(std::span<const Segment<Scalar>> segments, View<Scalar> out,
                                bool hidden_states, detail::Scratch& scratch) const {
  const std::span caches = scratch.array<const void*>(std::ssize(segments));
  Index outputs = 0;
  for (std::size_t i = 0; i < segments.size(); ++i) {
    const auto& [cache, tokens, wanted] = segments[i];
    require(cache != nullptr, "segment ", i, " has no cache");
    require(cache->layers_.size() == layers_->blocks.size(), "the cache has ", cache->layers_.size(),
            " layers, but the model has ", layers_->blocks.size());
    require_in_range(wanted, 0, std::ssize(tokens), "the number of a segment's outputs");
    require_in_range(cache->length() + std::ssize(tokens), 0, kMaxPositions, "a sequence's length");
    for (const Token token : tokens) require_in_range(token, 0, config().vocab_size - 1, "a token id");
    caches[i] = cache;
    outputs += wanted;
  }
  std::sort(caches.begin(), caches.end(), std::less<>());
  require(std::adjacent_find(caches.begin(), caches.end()) == caches.end(), "two segments share a cache");
  detail::require_shape(out, outputs, hidden_states ? config().d_model : config().vocab_size, "out");
}

template <class Scalar>
void Transformer<Scalar>::run_chunk(std::span<const Segment<Scalar>> pieces, Index rows, View<Scalar> out,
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

  const View<Scalar> x = scratch.matrix<Scalar>(rows, config().d_model);
  embed(pieces, x, workspace);

  // Of rows without output, the last block needs only keys and values, unless their routing is wanted.
  const std::vector<Block<Scalar>>& blocks = layers_->blocks;
  const bool shortcut = !blocks.empty() && options.routing == nullptr;
  const std::size_t whole = blocks.size() - (shortcut ? 1 : 0);
  for (std::size_t layer = 0; layer < whole; ++layer) {
    blocks[layer].apply(x, runs_in(layer, all), workspace,
                        options.routing ? &options.routing->layers[layer] : nullptr);
  }
  View<Scalar> y = out.rows() == rows ? x : detail::take_wanted_rows(x, pieces, out.rows(), scratch);
  if (shortcut && out.rows() < rows)
    blocks.back().remember(x.slice(0, rows - out.rows()), runs_in(whole, unwanted), workspace);
  if (shortcut) blocks.back().apply(y, runs_in(whole, wanted), workspace);

  layers_->norm.apply(y, options.hidden_states ? out : y, workspace);
  if (options.hidden_states) return;
  layers_->head.apply(View<const Scalar>(y), detail::into(out, static_cast<Scalar>(config().logit_scale)),
                      workspace);
}

template <class Scalar>
void Transformer<Scalar>::embed(std::span<const Segment<Scalar>> pieces, View<Scalar> x,
                                const Workspace& workspace) const {
  const detail::WeightView table = layers_->embedding.affine().weights;
  const auto scale = static_cast<Scalar>(config().embedding_scale);
  Index first = 0;
  for (const Segment<Scalar>& piece : pieces) {
    workspace.for_each(std::ssize(piece.tokens), 4 * x.cols(), [&](Index i) {
      detail::dispatch(
          detail::UnpackJob<Scalar>{table, piece.tokens[to_size(i)], scale, x.row_data(first + i)});
    });
    first += std::ssize(piece.tokens);
  }
}

}  // namespace gyre
