// Writes quantized panels. A lane is an output throughout. With feedback this is GPTQ: the weights that are
// yet to be rounded make up for the errors of those before them.

inline constexpr Index kHalfBlock = kBlock / 2;

/// Takes the conditioning out of chunk[count][64], the inputs from `first` on, and gives them their signs.
template <class Scalar>
void condition_chunk(const PackJob<Scalar>& job, const Rounder& rounder, Index first, Index count,
                     Scalar* chunk) {
  const Index outputs = job.source.outputs - job.first_output;
  const InputConditioning* conditioning = rounder.conditioning;
  for (Index k = first; k < first + count; ++k, chunk += kPanelWidth) {
    Scalar factor = kSigns[to_size(k % kBlock)];
    if (conditioning != nullptr) factor /= static_cast<Scalar>(conditioning->scales[to_size(k)]);
    for (Index o = 0; o < (std::min)(outputs, kPanelWidth); o += kLanes<Scalar>) {
      Vector<Scalar> weights = load(chunk + o);
      if (conditioning != nullptr && rounder.shares != nullptr) {
        weights = fma(load_up_to(rounder.shares + job.first_output + o, outputs - o),
                      broadcast(-conditioning->common_row[to_size(k)]), weights);
      }
      store(chunk + o, weights * broadcast(factor));
    }
  }
}

/// Rotates a block that lies down a column of a chunk, as eight by eight, and divides out the 64 that
/// rotating both sides brings.
template <class Scalar>
void rotate_column(Scalar* block) {
  using V = Vector<Scalar>;
  for (const Index apart : {1, 8}) {
    for (Index n = 0; n < 8; ++n) {
      Scalar* first = block + n * (8 / apart) * kPanelWidth;
      V eight[8];
      GYRE_UNROLL
      for (int i = 0; i < 8; ++i) eight[i] = load(first + i * apart * kPanelWidth) * constant<V>(0.125);
      hadamard_across<8>(eight);
      GYRE_UNROLL
      for (int i = 0; i < 8; ++i) store(first + i * apart * kPanelWidth, eight[i]);
    }
  }
}

template <class V>
struct Range {
  V low;
  V high;
};

template <class Scalar>
GYRE_INLINE Range<Vector<Scalar>> range_of_column(const Scalar* column, Index count) {
  Range<Vector<Scalar>> range{load(column), load(column)};
  for (Index k = 1; k < count; ++k) {
    range = {minimum(range.low, load(column + k * kPanelWidth)),
             maximum(range.high, load(column + k * kPanelWidth))};
  }
  return range;
}

/// The codes, from 0 to `last`, whose values first + code * step come nearest to `bytes`.
template <class V>
GYRE_INLINE V nearest_code(V bytes, V first, V inverse_step, double last) {
  return minimum(maximum(nearest((bytes - first) * inverse_step), constant<V>(0)), constant<V>(last));
}

/// Tries the grids near the one that spans 32 numbers, and returns the one with the least squared error.
template <class Scalar>
Words choose_grid(const Scalar* bytes) {
  using V = Vector<Scalar>;
  const Range<V> range = range_of_column(bytes, kHalfBlock);
  const V reach = maximum(range.high - constant<V>(128), constant<V>(128) - range.low);
  const V spanning_step =  // a grid ends at most 9.5 steps from zero, however narrow the range
      maximum((range.high - range.low) * constant<V>(1 / 15.4), reach * constant<V>(1 / 9.5));
  const V centre = (range.high + range.low) * constant<V>(0.5) - constant<V>(128);
  V best = constant<V>(0);
  V least_error = constant<V>(1e9);
  for (const double step_change : {-1, 0, 1}) {
    const V step = nearest_code(spanning_step, constant<V>(-step_change), constant<V>(1), 15);
    const V inverse_step = constant<V>(1) / maximum(step, constant<V>(1));
    for (const double zero_change : {-2.5, -1.5, -0.5, 0.5, 1.5, 2.5}) {
      const V zero = nearest_code(constant<V>(2) - centre * inverse_step, constant<V>(zero_change / 4),
                                  constant<V>(4), 15);
      const V byte = fma(zero, constant<V>(16), step);
      const V first = to_floats(grid_of(round_to_words(byte)).first);
      V error = constant<V>(0);
      for (Index k = 0; k < kHalfBlock; ++k) {
        const V exact = load(bytes + k * kPanelWidth);
        const V miss = fma(nearest_code(exact, first, inverse_step, 15), step, first) - exact;
        error = fma(miss, miss, error);
      }
      const V room = minimum(first, constant<V>(255) - fma(step, constant<V>(15), first));
      error = select_less(room, constant<V>(0), least_error, error);  // a grid must stay within a byte
      best = select_less(error, least_error, byte, best);
      least_error = minimum(error, least_error);
    }
  }
  return round_to_words(best);
}

/// Stores a column's scale for `depth` weights, which puts the largest at 127 or just below.
template <class Scalar>
GYRE_INLINE void choose_scale(const Scalar* weights, Index depth, Eigen::bfloat16* scales) {
  using V = Vector<Scalar>;
  const Range<V> range = range_of_column(weights, depth);
  const V largest = maximum(maximum(range.high, constant<V>(0) - range.low), constant<V>(1e-30));
  const V exact = largest * constant<V>(1.0 / 127);
  store(scales, as_floats((as_words(exact) + broadcast(0xFFFFU)) & 0xFFFF'0000U));  // up to a bfloat16
}

/// One panel's feedback: its part of a Rounder, or nothing.
template <class Scalar>
struct Feedback {
  const Scalar* factors;
  Index depth;
  Scalar* errors;

  /// Adds to weights[count][64], those of the inputs from `first` on, what inputs [from, first) owe them.
  void add(Index from, Index first, Index count, Index width, Scalar* weights) const {
    if (factors == nullptr) return;
    const Scalar* rows[kGroup];
    for (Index k = 0; k < count; ++k) rows[k] = factors + (first + k) * depth;
    for (; from < first; from += kChunkDepth<Scalar>) {
      const TileOperands<Scalar, Scalar> owed{errors + from * kPanelWidth,
                                              kPanelWidth,
                                              (std::min)(kChunkDepth<Scalar>, first - from),
                                              weights,
                                              kPanelWidth,
                                              false};
      multiply_tiles(FloatTiles<Scalar, Scalar>{owed, rows, from}, count, width, Prefetch{});
    }
  }
};

/// `codes` are a column's for half a block, four in each word. `out` is their place in the block.
template <class V>
GYRE_INLINE void store_codes(Format format, V* codes, std::uint32_t* out, Index width) {
  if (format == Format::q8) {
    for (Index i = 0; i < 8; ++i) store(out + i * width, codes[i]);
  } else if (format == Format::q6) {
    for (Index i = 0; i < 8; ++i) codes[i] = codes[i] << 2;
    for (Index i = 0; i < 2; ++i) fold_q6(codes + 4 * i, out + 3 * i * width, width);
  } else {
    for (Index i = 0; i < 4; ++i) store(out + i * width, codes[2 * i] + (codes[2 * i + 1] << 4));
  }
}

/// Rounds a column of half a block, for the inputs from `first` on. `bytes` come as weights, and are scaled
/// in place.
template <class Scalar>
void round_half_block(const WeightView& panel, Index first, Index column, Scalar* bytes,
                      const Feedback<Scalar>& feedback) {
  using V = Vector<Scalar>;
  const CodeTraits traits = traits_of(panel.format);
  const Index half = first % kBlock / kHalfBlock;
  auto* block = const_cast<std::byte*>(panel.block_at(first, 0));  // the job owns it
  const V scale =
      load(reinterpret_cast<const Eigen::bfloat16*>(panel.panel_at(first - first % kGroup, 0)) + column);
  const V inverse_scale = constant<V>(1) / scale;
  for (Index k = 0; k < kHalfBlock; ++k)
    store(bytes + k * kPanelWidth, fma(load(bytes + k * kPanelWidth), inverse_scale, constant<V>(128)));

  Grid grid{broadcast(256U >> traits.bits), broadcast(0U)};
  if (traits.has_grids) {
    const Words byte = choose_grid(bytes);
    auto* grids = reinterpret_cast<std::uint16_t*>(block) + column;
    store(grids, half == 0 ? byte : load(grids) + (byte << 8));
    grid = grid_of(byte);
  }
  const V lowest = to_floats(grid.first);
  const V step = to_floats(grid.step);
  const V inverse_step = constant<V>(1) / maximum(step, constant<V>(1));
  const double last_code = (1 << traits.bits) - 1;
  Words codes[kHalfBlock / 4];
  for (int k = 0; k < kHalfBlock; ++k) {
    const V exact = load(bytes + k * kPanelWidth);
    const V code = nearest_code(exact, lowest, inverse_step, last_code);
    codes[k / 4] = k % 4 == 0 ? round_to_words(code) : codes[k / 4] + (round_to_words(code) << k % 4 * 8);
    if (feedback.factors == nullptr) continue;
    const V error = exact - fma(code, step, lowest);
    store(feedback.errors + (first + k) * kPanelWidth + column, error * scale);
    for (Index later = k + 1; later < kHalfBlock; ++later) {
      const V factor = broadcast(feedback.factors[(first + later) * feedback.depth + first + k]);
      store(bytes + later * kPanelWidth, fma(error, factor, load(bytes + later * kPanelWidth)));
    }
  }
  auto* words = reinterpret_cast<std::uint32_t*>(block + traits.header_bytes());
  store_codes(panel.format, codes, words + half * traits.words() / 2 * panel.outputs + column, panel.outputs);
}

template <class Scalar>
void run(const Lossy<PackJob<Scalar>>& job) {
  const Index inputs = job.source.inputs;
  const Index width = panel_width(job.source.outputs, job.first_output);
  const WeightView panel{.data = job.panel, .format = job.format, .inputs = inputs, .outputs = width};
  const Rounder rounder = job.rounder != nullptr ? *job.rounder : Rounder{};
  Feedback<Scalar> feedback{rounder.feedback, round_up(inputs, kBlock), rounder.errors};
  if (feedback.factors != nullptr) feedback.errors += job.first_output * feedback.depth;
  alignas(64) Scalar chunk[kGroup * kPanelWidth];
  for (Index first = 0; first < inputs; first += kGroup) {
    const Index count = (std::min)(kGroup, inputs - first);
    const Index depth = round_up(count, kBlock);
    stage(job.source, first, count, job.first_output, chunk);
    condition_chunk(job, rounder, first, count, chunk);
    std::fill(chunk + count * kPanelWidth, chunk + depth * kPanelWidth, Scalar{0});
    for (Index k = 0; k < depth; k += kBlock) {
      for (Index column = 0; column < width; column += kLanes<Scalar>)
        rotate_column(chunk + k * kPanelWidth + column);
    }
    feedback.add(0, first, depth, width, chunk);
    auto* scales = reinterpret_cast<Eigen::bfloat16*>(job.panel + panel_bytes(job.format, first, width));
    for (Index column = 0; column < width; column += kLanes<Scalar>)
      choose_scale(chunk + column, depth, scales + column);
    for (Index k = 0; k < depth; k += kHalfBlock) {
      Scalar* weights = chunk + k * kPanelWidth;
      feedback.add(first, first + k, kHalfBlock, width, weights);
      for (Index column = 0; column < width; column += kLanes<Scalar>)
        round_half_block(panel, first + k, column, weights + column, feedback);
    }
  }
}
