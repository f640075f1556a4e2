// Products with the caller's own matrix. Many rows repay staging it for the tiles; a few read it once where
// it lies. Either way each sum runs through its inputs in order, as with packed weights.

inline constexpr Index kFewRows = 2;

/// Adds inputs [k, k + Depth) of a matrix whose outputs are contiguous: Depth streams side by side.
template <int Depth, class Scalar>
GYRE_INLINE void add_inputs(const Scalar* const* x, const Scalar* weights, Index stride, Index k, Index count,
                            Sums<Scalar> sums) {
  for (Index r = 0; r < sums.rows; ++r) {
    Vector<Scalar> inputs[Depth];
    GYRE_UNROLL
    for (int n = 0; n < Depth; ++n) inputs[n] = broadcast(x[r][k + n]);
    Scalar* row = sums.data + r * sums.width;
    const Scalar* first = weights + k * stride;
    Index o = 0;
    for (; o + kLanes<Scalar> <= count; o += kLanes<Scalar>) {
      Vector<Scalar> sum = load(row + o);
      GYRE_UNROLL
      for (int n = 0; n < Depth; ++n) sum = fma(inputs[n], load(first + n * stride + o), sum);
      store(row + o, sum);
    }
    for (int n = 0; o < count && n < Depth; ++n)
      store(row + o, fma(inputs[n], load_first(first + n * stride + o, count - o), load(row + o)));
  }
}

/// Sums a vector of outputs of a matrix whose inputs are contiguous, transposing it a square at a time.
template <class Scalar>
GYRE_INLINE void add_outputs(const Scalar* const* x, const Scalar* weights, const WeightView& view, Index o,
                             Sums<Scalar> sums) {
  constexpr int kSide = kLanes<Scalar>;
  const Index inputs = view.inputs;
  const Index stride = view.stride;
  const Index last = view.outputs - 1 - sums.first_output - o;  // lanes past it repeat it
  for (Index k = 0; k < inputs; k += kSide) {
    Vector<Scalar> square[kSide];
    const Scalar* line = weights + o * stride + k;
    GYRE_UNROLL
    for (int n = 0; n < kSide; ++n) {
      square[n] = load_up_to(line, inputs - k);
      line += n < last ? stride : 0;
    }
    transpose(square);
    for (Index r = 0; r < sums.rows; ++r) {
      Vector<Scalar> sum = load(sums.data + r * sums.width + o);
      GYRE_UNROLL
      for (int n = 0; n < kSide; ++n) {
        if (k + n < inputs) sum = fma(broadcast(x[r][k + n]), square[n], sum);
      }
      store(sums.data + r * sums.width + o, sum);
    }
  }
}

template <class Scalar>
void sum_few_rows(const Scalar* const* x, const WeightView& view, const Sums<Scalar>& sums) {
  const auto* data = reinterpret_cast<const Scalar*>(view.data);
  const Index count = (std::min)(sums.width, view.outputs - sums.first_output);
  std::fill_n(sums.data, sums.rows * sums.width, Scalar{0});
  if (view.layout == Layout::inputs_contiguous) {
    for (Index o = 0; o < count; o += kLanes<Scalar>)
      add_outputs(x, data + sums.first_output * view.stride, view, o, sums);
    return;
  }
  Index k = 0;
  for (; k + 4 <= view.inputs; k += 4)
    add_inputs<4>(x, data + sums.first_output, view.stride, k, count, sums);
  for (; k < view.inputs; ++k) add_inputs<1>(x, data + sums.first_output, view.stride, k, count, sums);
}

template <class Scalar>
void sum_in_place(const Scalar* const* x, const WeightView& weights, const Sums<Scalar>& sums) {
  if (sums.rows <= kFewRows && weights.format == kFormatOf<Scalar>) return sum_few_rows(x, weights, sums);
  alignas(64) Scalar chunk[kChunkDepth<Scalar> * kPanelWidth];
  const Index most = sums.width > kPanelWidth ? 16 : kChunkDepth<Scalar>;  // wide: rows read side by side
  for (Index k = 0; k < weights.inputs; k += most) {
    const Index depth = (std::min)(most, weights.inputs - k);
    for (Index o = 0; o < sums.width; o += kPanelWidth) {
      stage(weights, k, depth, sums.first_output + o, chunk);
      const FloatTiles<Scalar, Scalar> tiles{
          {chunk, kPanelWidth, depth, sums.data + o, sums.width, k == 0}, x, k};
      multiply_tiles(tiles, sums.rows, (std::min)(kPanelWidth, sums.width - o), after(chunk, 0, sums.rows));
    }
  }
}
