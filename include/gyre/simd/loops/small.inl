// The small jobs. Each sum is formed as a tile would form it, so the bits are the same.

/// Count vectors of outputs, or one of which only `left` numbers exist, of one row of x.
template <int Count, bool Ragged, class Scalar>
GYRE_INLINE void sum_vectors(const Scalar* x, Index x_step, Index inputs, const Scalar* weights, Index stride,
                             Index left, Scalar* out) {
  Vector<Scalar> sums[Count];
  GYRE_UNROLL
  for (Vector<Scalar>& sum : sums) sum = broadcast(Scalar{0});
  for (; inputs > 0; --inputs, x += x_step, weights += stride) {
    GYRE_UNROLL
    for (int v = 0; v < Count; ++v)
      sums[v] = fma(broadcast(*x), Ragged ? load_first(weights, left) : load(weights + v * kLanes<Scalar>),
                    sums[v]);
  }
  GYRE_UNROLL
  for (int v = 0; v < Count; ++v) store(out + v * kLanes<Scalar>, sums[v]);
}

/// One row of x by weights whose outputs are contiguous, Count vectors at a time and then fewer. Writes whole
/// vectors.
template <int Count = 4, class Scalar>
GYRE_INLINE void sum_row(const Scalar* x, Index x_step, Index inputs, const Scalar* weights, Index stride,
                         Index outputs, Scalar* out) {
  constexpr Index kStep = Count * kLanes<Scalar>;
  for (; outputs >= kStep; outputs -= kStep, weights += kStep, out += kStep)
    sum_vectors<Count, /*Ragged=*/false>(x, x_step, inputs, weights, stride, outputs, out);
  if constexpr (Count > 1)
    sum_row<Count / 2>(x, x_step, inputs, weights, stride, outputs, out);
  else if (outputs > 0)
    sum_vectors<1, /*Ragged=*/true>(x, x_step, inputs, weights, stride, outputs, out);
}

/// Weights as rows of Scalars: where they lie, or else staged in `room`, a square of a panel's width.
template <class Scalar>
GYRE_INLINE std::pair<const Scalar*, Index> as_rows(const WeightView& weights, Scalar* room) {
  const bool by_input = weights.layout != Layout::inputs_contiguous;
  if (by_input && weights.format == kFormatOf<Scalar>)
    return {reinterpret_cast<const Scalar*>(weights.data), weights.stride};
  if (weights.inputs * weights.outputs > 32) {
    stage(weights, 0, weights.inputs, 0, room);
  } else {  // too few for vectors
    visit_stored<Scalar>(weights.format, [&]<class Stored>(Stored /*type*/) {
      const auto* data = reinterpret_cast<const Stored*>(weights.data);
      const auto [input_step, output_step] =
          by_input ? std::pair{weights.stride, Index{1}} : std::pair{Index{1}, weights.stride};
      for (Index k = 0; k < weights.inputs; ++k) {
        for (Index o = 0; o < weights.outputs; ++o)
          room[k * kPanelWidth + o] = static_cast<Scalar>(data[k * input_step + o * output_step]);
      }
    });
  }
  return {room, kPanelWidth};
}

/// Fills rows of `out` that lie `stride` apart, in whole vectors.
template <class Scalar>
GYRE_NOINLINE void multiply_small(const Table<Scalar>& x, const WeightView& view, Scalar* out, Index stride) {
  alignas(64) Scalar room[kPanelWidth * kPanelWidth];
  const auto [weights, weight_stride] = as_rows(view, room);
  for (Index r = 0; r < x.rows; ++r)
    sum_row(x.data + r * x.row_step, x.col_step, view.inputs, weights, weight_stride, view.outputs,
            out + r * stride);
}

/// The same as `sum_few_rows` would: of contiguous inputs, lane by lane.
template <class Scalar>
GYRE_NOINLINE void dot_small(const Scalar* x, const WeightView& view, Scalar* out) {
  store(out + to_size(view.outputs - 1) / kLanes<Scalar> * kLanes<Scalar>, broadcast(Scalar{0}));
  dot_row(x, reinterpret_cast<const Scalar*>(view.data), view.stride, view.inputs, view.outputs, out);
}

template <class Scalar>
GYRE_INLINE void sum_small(const Table<Scalar>& x, const Affine<Scalar>& affine, Scalar* out,
                           Index stride = kPanelWidth) {
  const WeightView& view = affine.weights;
  if (x.rows == 1 && x.col_step == 1 && view.layout == Layout::inputs_contiguous &&
      view.format == kFormatOf<Scalar>) {
    dot_small(x.data, view, out);
  } else {
    multiply_small(x, view, out, stride);
  }
  if (affine.bias == nullptr) return;
  for (Index r = 0; r < x.rows; ++r) {
    for (Index o = 0; o < view.outputs; ++o) out[r * stride + o] += affine.bias[o];
  }
}

template <class Scalar>
void run(const SmallProductJob<Scalar>& job) {
  sum_small(job.x, *job.linear, job.out);
}

template <class Scalar>
void run(const SmallMlpJob<Scalar>& job) {
  alignas(64) Scalar values[kSmallRows * kPanelWidth];
  alignas(64) Scalar gates[kSmallRows * kPanelWidth];
  const bool gated = job.gate->weights.data != nullptr;
  const Index width = round_up(job.up->weights.outputs, kLanes<Scalar>);
  if (gated) sum_small(job.x, *job.gate, gates, width);
  sum_small(job.x, *job.up, values, width);
  activate_all(job.activation, gated ? gates : values, job.x.rows * width);
  if (gated) {
    for (Index i = 0; i < job.x.rows * width; i += kLanes<Scalar>)
      store(values + i, load(values + i) * load(gates + i));
  }
  sum_small({values, job.x.rows, width, 1}, *job.down, job.out);
}
