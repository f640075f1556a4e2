// Writes panels of q8 or q4, and reads one output's weights back. A lane is an output throughout.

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
  const Range<V> range = range_of_column(bytes, kBlock / 2);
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
      for (Index k = 0; k < kBlock / 2; ++k) {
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

/// Packs the codes of four inputs, one into each byte of a word.
template <class Scalar, class V>
GYRE_INLINE Words encode_four(const Scalar* bytes, V first, V inverse_step, double last) {
  Words word = broadcast(0U);
  GYRE_UNROLL
  for (int i = 0; i < 4; ++i) {
    word = word +
           (round_to_words(nearest_code(load(bytes + i * kPanelWidth), first, inverse_step, last)) << 8 * i);
  }
  return word;
}

/// `bytes` is a block's column of exact values on the scale of bytes; `column` is its place in the panel.
template <class Scalar>
void encode_block(const Scalar* bytes, Format format, Index width, Index column, std::byte* block) {
  using V = Vector<Scalar>;
  if (format == Format::q8) {
    for (Index word = 0; word < kBlock / 4; ++word) {
      store(reinterpret_cast<std::uint32_t*>(block) + word * width + column,
            encode_four(bytes + 4 * word * kPanelWidth, constant<V>(0), constant<V>(1), 255));
    }
    return;
  }
  const Words grids = choose_grid(bytes) + (choose_grid(bytes + kBlock / 2 * kPanelWidth) << 8);
  store(reinterpret_cast<std::uint16_t*>(block) + column, grids);
  for (int word = 0; word < kBlock / 8; ++word) {
    const Grid grid = grid_of(grids >> word / 4 * 8);
    const V first = to_floats(grid.first);
    const V inverse_step = constant<V>(1) / maximum(to_floats(grid.step), constant<V>(1));
    const Scalar* eight = bytes + Index{8} * word * kPanelWidth;
    store(reinterpret_cast<std::uint32_t*>(block + kHeaderBytes) + word * width + column,
          encode_four(eight, first, inverse_step, 15) +
              (encode_four(eight + 4 * kPanelWidth, first, inverse_step, 15) << 4));
  }
}

template <class Scalar>
void run(const Lossy<PackJob<Scalar>>& job) {
  using V = Vector<Scalar>;
  const Index width = panel_width(job.source.outputs, job.first_output);
  alignas(64) Scalar chunk[kGroup * kPanelWidth];
  for (Index first = 0; first < job.source.inputs; first += kGroup) {
    const Index count = (std::min)(kGroup, job.source.inputs - first);
    const Index depth = round_up(count, kBlock);
    stage(job.source, first, count, job.first_output, chunk);
    std::fill(chunk + count * kPanelWidth, chunk + depth * kPanelWidth, Scalar{0});
    std::byte* group = job.panel + panel_bytes(job.format, first, width);
    for (Index column = 0; column < width; column += kLanes<Scalar>) {
      Scalar* weights = chunk + column;
      for (Index k = 0; k < depth; k += kBlock) rotate_column(weights + k * kPanelWidth);
      const Range<V> range = range_of_column(weights, depth);
      const V largest = maximum(maximum(range.high, constant<V>(0) - range.low), constant<V>(1e-30));
      const V exact_scale = largest * constant<V>(1.0 / 127);
      const V scale =
          as_floats((as_words(exact_scale) + broadcast(0xFFFFU)) & 0xFFFF'0000U);  // up to a bfloat16
      store(reinterpret_cast<Eigen::bfloat16*>(group) + column, scale);
      const V inverse_scale = constant<V>(1) / scale;
      for (Index k = 0; k < depth; ++k) {
        store(weights + k * kPanelWidth,
              fma(load(weights + k * kPanelWidth), inverse_scale, constant<V>(128)));
      }
      for (Index k = 0; k < depth; k += kBlock) {
        std::byte* block = group + kHeaderBytes + k / kBlock * block_bytes(job.format, width);
        encode_block(weights + k * kPanelWidth, job.format, width, column, block);
      }
    }
  }
}

template <class Scalar>
void run(const Lossy<UnpackJob<Scalar>>& job) {
  const WeightView& weights = job.weights;
  const Index column = job.output % kPanelWidth;
  const Index first_output = job.output - column;
  const Index width = panel_width(weights.outputs, first_output);
  const bool q4 = weights.format == Format::q4;
  for (Index first = 0; first < weights.inputs; first += kBlock) {
    const std::byte* group = weights.panel_at(first - first % kGroup, first_output);
    const std::byte* block =
        group + kHeaderBytes + first % kGroup / kBlock * block_bytes(weights.format, width);
    alignas(64) std::uint32_t expanded[kBlock / 4 * kPanelWidth];
    if (q4) expand_q4(block, 1, width, expanded);
    const std::uint32_t* words = q4 ? expanded : reinterpret_cast<const std::uint32_t*>(block);
    Scalar rotated[kBlock];
    for (Index k = 0; k < kBlock; ++k) {
      rotated[k] =
          static_cast<Scalar>(words[k / 4 * (q4 ? kPanelWidth : width) + column] >> k % 4 * 8 & 255U) - 128;
    }
    Vector<Scalar> plain[kBlock / kLanes<Scalar>];
    rotate_block(rotated, kBlock, plain);
    const Scalar scale =
        job.scale * static_cast<Scalar>(reinterpret_cast<const Eigen::bfloat16*>(group)[column]);
    for (Index k = 0; k < (std::min)(kBlock, weights.inputs - first); k += kLanes<Scalar>) {
      store_up_to(job.out + first + k, plain[k / kLanes<Scalar>] * broadcast(scale),
                  weights.inputs - first - k);
    }
  }
}
