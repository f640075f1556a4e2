// How a padded batch becomes steps, and their rows return to their places.

namespace gyre {

template <Real Scalar>
Output<Scalar> Transformer<Scalar>::forward(const TokenMatrix& ids,
                                            const ForwardOptions<Scalar>& options) const {
  const detail::VisibleTokens visible(ids, options.mask, options.cache);
  const std::vector<Index>& places = options.last_only ? visible.nonempty_rows() : visible.places();

  // The output is allocated first, so that nothing can fail once the caches have advanced.
  Output<Scalar> output;
  Matrix<Scalar>& out = options.hidden_states ? output.hidden : output.logits;
  out.resize(options.last_only ? ids.rows() : ids.size(), output_width(options.hidden_states));
  std::vector<std::size_t> sparse_layers;
  for (std::size_t layer = 0; layer < config().blocks.size(); ++layer) {
    const FfnConfig* ffn = config().blocks[layer].sparse_ffn();
    if (ffn == nullptr) continue;
    sparse_layers.push_back(layer);
    if (options.collect_routing) output.routing.emplace_back(ids.size(), ffn->top_k);
  }

  RoutingLog log{std::vector<LayerRouting>(config().blocks.size())};
  step_batch(visible, options, out, sparse_layers.empty() ? nullptr : &log);

  detail::spread_rows<Scalar>(out, places, Scalar{0});
  output.aux_loss = static_cast<Scalar>(aux_loss(config(), log));
  for (std::size_t i = 0; i < output.routing.size(); ++i) {
    std::ranges::copy(log.layers[sparse_layers[i]].chosen, output.routing[i].data());
    detail::spread_rows(output.routing[i], visible.places(), -1);
  }
  return output;
}

/// Writes the outputs of the visible tokens, closed up, at the top of `out`.
template <Real Scalar>
void Transformer<Scalar>::step_batch(const detail::VisibleTokens& visible,
                                     const ForwardOptions<Scalar>& options, View<Scalar> out,
                                     RoutingLog* log) const {
  // The caller's cache takes the whole batch in one step. Without one, rows take turns in a small cache.
  constexpr Index kRowsPerTurn = 16;
  Cache<Scalar> own_cache =
      make_cache(options.cache != nullptr ? 0 : (std::min)(visible.rows(), kRowsPerTurn));
  Cache<Scalar>& cache = options.cache != nullptr ? *options.cache : own_cache;
  Workspace own_workspace;
  Workspace& workspace = options.workspace != nullptr ? *options.workspace : own_workspace;

  Index written = 0;
  for (Index first = 0; first < visible.rows(); first += std::ssize(cache)) {
    std::vector<Segment<Scalar>> segments;
    for (Index row = first; row < (std::min)(first + std::ssize(cache), visible.rows()); ++row) {
      const std::span<const Token> tokens = visible.of_row(row);
      const Index outputs = options.last_only && !tokens.empty() ? 1 : std::ssize(tokens);
      segments.push_back({&cache[to_size(row - first)], tokens, outputs});
    }
    const View<Scalar> rows = out.slice(written, detail::count_outputs<Scalar>(segments));
    step_from(first, segments, rows, workspace, {options.hidden_states, log, options.hooks});
    written += rows.rows();
    for (SequenceCache<Scalar>& sequence : own_cache) sequence.clear();
  }
}

}  // namespace gyre
