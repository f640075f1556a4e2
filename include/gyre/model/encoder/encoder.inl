// How whole sequences go through an encoder's layers.

namespace gyre {
namespace detail {

/// Whole sequences that go through the layers together.
struct EncoderChunk {
  std::span<const EncoderInput> inputs;
  Index first_row;
  Index rows;
};

/// Takes inputs from the front until `room` is full, and returns the part of it that it filled.
inline std::span<const EncoderChunk> cut_into_chunks(std::span<const EncoderInput> inputs,
                                                     std::span<EncoderChunk> room) {
  constexpr Index kMostTokens = 192;  // unless one sequence has more; their activations stay in the cache
  std::size_t count = 0;
  for (Index first_row = 0; !inputs.empty() && count < room.size(); ++count) {
    std::size_t taken = 0;
    Index rows = 0;
    do {
      rows += std::ssize(inputs[taken++].tokens);
    } while (taken < inputs.size() && rows + std::ssize(inputs[taken].tokens) <= kMostTokens);
    room[count] = {inputs.first(taken), first_row, rows};
    inputs = inputs.subspan(taken);
    first_row += rows;
  }
  return room.first(count);
}

}  // namespace detail

template <Real Scalar>
Encoder<Scalar>::Encoder(Config config, const TensorSource& source, const BuildOptions& options) {
  const ParameterCounts counts = gyre::parameter_counts(config);
  WeightReader<Scalar> weights(source, options, counts.total);
  detail::EncoderLayers<Scalar> layers = detail::read_encoder_layers(config, weights);
  require(weights.inventory().counts() == counts, "a layer reads other parameters than it lists");
  require(std::ranges::none_of(layers.blocks, &Block<Scalar>::has_cache),
          "an encoder takes no mixer that has a cache");
  parts_ = detail::Shared(Parts{std::move(config), counts, std::move(layers), weights.bytes()});
}

template <Real Scalar>
EncoderOutput<Scalar> Encoder<Scalar>::forward(const TokenMatrix& ids,
                                               const EncoderForwardOptions& options) const {
  const bool typed = options.token_types.size() > 0;
  if (typed) require_shape(options.token_types, ids.rows(), ids.cols(), "token_types");
  const Cache<Scalar>* no_cache = nullptr;
  const detail::VisibleTokens tokens(ids, options.mask, no_cache);
  const detail::VisibleTokens types(typed ? options.token_types : ids, options.mask, no_cache);
  std::vector<EncoderInput> inputs;
  for (Index row = 0; row < ids.rows(); ++row)
    inputs.push_back({tokens.of_row(row), typed ? types.of_row(row) : std::span<const Token>()});

  const std::optional<ClassifierConfig>& classifier = settings().classifier;
  EncoderOutput<Scalar> output{Matrix<Scalar>(ids.size(), config().d_model), {}};
  if (classifier) output.logits.resize(ids.rows(), std::ssize(classifier->labels));
  Workspace own_workspace;
  Workspace& workspace = options.workspace != nullptr ? *options.workspace : own_workspace;
  Index written = 0;
  encode(inputs, workspace, [&](Index row, View<const Scalar> hidden) {
    detail::copy(hidden, view_of(output.hidden).slice(written, hidden.rows()));
    written += hidden.rows();
    if (classifier) classify(hidden, view_of(output.logits).slice(row, 1), workspace);
  });
  detail::spread_rows<Scalar>(output.hidden, tokens.places(), Scalar{0});
  return output;
}

template <Real Scalar>
void Encoder<Scalar>::encode(std::span<const EncoderInput> inputs, Workspace& workspace,
                             Visitor visit) const {
  constexpr Index kChunksPerThread = 16;  // in one round, whose hidden states are held together
  for (const EncoderInput& input : inputs) check(input);
  for (Index done = 0; done < std::ssize(inputs);) {
    Scratch scratch(workspace);
    const std::span chunks =
        detail::cut_into_chunks(inputs.subspan(to_size(done)),
                                scratch.array<detail::EncoderChunk>(kChunksPerThread * workspace.threads()));
    const Index rows = chunks.back().first_row + chunks.back().rows;
    const View<Scalar> x = scratch.matrix<Scalar>(rows, config().d_model);
    const auto run = [&](Index index, Workspace& own) {
      const detail::EncoderChunk& chunk = chunks[to_size(index)];
      run_chunk(chunk.inputs, x.slice(chunk.first_row, chunk.rows), own);
    };
    // Threads that each take whole chunks never wait for each other, until too few chunks are left.
    const Index largest = (std::ranges::max)(chunks, {}, &detail::EncoderChunk::rows).rows;
    if (workspace.threads() > 1 && rows >= 4 * workspace.threads() * largest) {
      workspace.for_each_alone(std::ssize(chunks), run);
    } else {
      for (Index index = 0; index < std::ssize(chunks); ++index) run(index, workspace);
    }
    for (Index row = 0; const detail::EncoderChunk& chunk : chunks) {
      for (const EncoderInput& input : chunk.inputs) {
        visit(done++, x.slice(row, std::ssize(input.tokens)));
        row += std::ssize(input.tokens);
      }
    }
  }
}

template <Real Scalar>
void Encoder<Scalar>::classify(View<const Scalar> hidden, View<Scalar> logits, Workspace& workspace) const {
  const auto& head = parts_->layers.head;
  const auto& classifier = settings().classifier;
  if (!head || !classifier) fail("this encoder has no head for sequence classification");
  require(hidden.rows() > 0, "a sequence of no tokens cannot be classified");
  Scratch scratch(workspace);
  View<Scalar> row = scratch.matrix<Scalar>(1, config().d_model);
  pool_rows(hidden, classifier->pooling, row);
  linear(row, {{head->dense, row, classifier->activation}}, workspace);
  if (head->norm) head->norm->apply(row, row, workspace);
  head->out.apply(row, logits, workspace);
}

template <Real Scalar>
void Encoder<Scalar>::check(const EncoderInput& input) const {
  require(std::ssize(input.tokens) <= longest_sequence(config()),
          "a sequence has {} tokens, but the model has only {} positions", input.tokens.size(),
          longest_sequence(config()));
  require_in_vocabulary(input.tokens, config().vocab_size);
  require(input.types.empty() || input.types.size() == input.tokens.size(),
          "a sequence has {} token types for {} tokens", input.types.size(), input.tokens.size());
  for (const Token type : input.types)
    require_in_range(type, 0, (std::max)(settings().token_types, Index{1}) - 1, "a token type");
}

/// Writes the chunk's hidden states to x.
template <Real Scalar>
void Encoder<Scalar>::run_chunk(std::span<const EncoderInput> chunk, View<Scalar> x,
                                Workspace& workspace) const {
  Scratch scratch(workspace);
  const std::span lengths = scratch.array<Index>(std::ssize(chunk));
  std::ranges::transform(chunk, lengths.begin(), [](const auto& input) { return std::ssize(input.tokens); });
  const auto& layers = parts_->layers;
  layers.embed(config(), chunk, x, workspace);
  for (const Block<Scalar>& block : layers.blocks)
    block.apply(x, {}, workspace, nullptr, {.lengths = lengths, .position_bias = layers.position_bias});
  if (layers.norm) layers.norm->apply(x, x, workspace);
}

}  // namespace gyre
