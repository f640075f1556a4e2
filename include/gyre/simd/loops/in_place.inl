// Products with the caller's own matrix. Many rows repay staging it for the tiles; a few read it once, as it
// lies.

/// Adds inputs [k, k + Depth) of a matrix whose outputs are contiguous: Depth streams side by side.
template <int Depth, class Stored, class Scalar>
GYRE_INLINE void add_inputs(const Scalar* const* x, const Stored* weights, Index stride, Index k, Index count,
                            Sums<Scalar> sums) {
  for (Index r = 0; r < sums.rows; ++r) {
    Vector<Scalar> inputs[Depth];
    GYRE_UNROLL
    for (int n = 0; n < Depth; ++n) inputs[n] = broadcast(x[r][k + n]);
    Scalar* row = sums.data + r * sums.width;
    const Stored* first = weights + k * stride;
    Index o = 0;
    for (; o + kLanes<Scalar> <= count; o += kLanes<Scalar>) {
      Vector<Scalar> sum = load(row + o);
      GYRE_UNROLL
      for (int n = 0; n < Depth; ++n) sum = fma(inputs[n], load(first + n * stride + o), sum);
      store(row + o, sum);
    }
    if (o == count) continue;
    for (int n = 0; n < Depth; ++n)
      store(row + o, fma(inputs[n], load_first(first + n * stride + o, count - o), load(row + o)));
  }
}

/// Dot products with Count outputs whose inputs are contiguous.
template <int Count, class Stored, class Scalar>
GYRE_INLINE void dot_outputs(const Scalar* x, const Stored* weights, Index stride, Index inputs,
                             Scalar* out) {
  Vector<Scalar> sums[Count];
  GYRE_UNROLL
  for (Vector<Scalar>& sum : sums) sum = broadcast(Scalar{0});
  Index k = 0;
  for (; k + kLanes<Scalar> <= inputs; k += kLanes<Scalar>) {
    GYRE_UNROLL
    for (int n = 0; n < Count; ++n) sums[n] = fma(load(x + k), load(weights + n * stride + k), sums[n]);
  }
  GYRE_UNROLL
  for (int n = 0; n < Count; ++n) {
    if (k < inputs)
      sums[n] = fma(load_first(x + k, inputs - k), load_first(weights + n * stride + k, inputs - k), sums[n]);
    out[n] = sum_of_lanes(sums[n]);
  }
}

/// The same with `count` outputs. This alone sums lane by lane, not in the order of the inputs, which would
/// take twice as long as reading them.
template <class Stored, class Scalar>
GYRE_INLINE void dot_row(const Scalar* x, const Stored* weights, Index stride, Index inputs, Index count,
                         Scalar* out) {
  Index o = 0;
  for (; o + 4 <= count; o += 4) dot_outputs<4>(x, weights + o * stride, stride, inputs, out + o);
  for (; o < count; ++o) dot_outputs<1>(x, weights + o * stride, stride, inputs, out + o);
}

template <class Stored, class Scalar>
void sum_few_rows(const Scalar* const* x, const WeightView& view, const Sums<Scalar>& sums) {
  const auto* data = reinterpret_cast<const Stored*>(view.data);
  const Index count = (std::min)(sums.width, view.outputs - sums.first_output);
  std::fill_n(sums.data, sums.rows * sums.width, Scalar{0});
  if (view.layout == Layout::inputs_contiguous) {
    for (Index r = 0; r < sums.rows; ++r)
      dot_row(x[r], data + sums.first_output * view.stride, view.stride, view.inputs, count,
              sums.data + r * sums.width);
    return;
  }
  Index k = 0;
  for (; k + 8 <= view.inputs; k += 8)
    add_inputs<8>(x, data + sums.first_output, view.stride, k, count, sums);
  for (; k < view.inputs; ++k) add_inputs<1>(x, data + sums.first_output, view.stride, k, count, sums);
}

template <class Scalar>
void sum_products(const InPlaceProductJob<Scalar>& /*job*/, const Operand& inputs, const WeightView& weights,
                  const Sums<Scalar>& sums) {
  const RowPointers<Scalar> pointers(inputs, sums.rows);
  const Scalar* const* x = pointers.rows;
  if (sums.rows <= kFewRows) {
    return visit_stored<Scalar>(
        weights.format, [&]<class Stored>(Stored /*type*/) { sum_few_rows<Stored>(x, weights, sums); });
  }
  alignas(64) Scalar chunk[kChunkDepth<Scalar> * kPanelWidth];
  const Index most = sums.width > kPanelWidth ? 32 : kChunkDepth<Scalar>;  // wide: rows read side by side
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
