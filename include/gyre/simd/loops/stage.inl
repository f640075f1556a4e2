// Brings a piece of the caller's matrix into the layout of a panel.

/// Transposes a square whose side is one vector.
template <class Scalar>
GYRE_NOINLINE void transpose_square(const Scalar* x, Index x_stride, Scalar* out, Index out_stride) {
  Vector<Scalar> square[kLanes<Scalar>];
  GYRE_UNROLL
  for (int n = 0; n < kLanes<Scalar>; ++n) square[n] = load(x + n * x_stride);
  transpose(square);
  GYRE_UNROLL
  for (int n = 0; n < kLanes<Scalar>; ++n) store(out + n * out_stride, square[n]);
}

/// out[i][o] = x[o][i] for i < rows and o < cols. Writes columns up to `out_cols`, with zeros past `cols`.
template <class Stored, class Scalar>
void copy_transposed(const Stored* x, Index x_stride, Index rows, Index cols, Scalar* out, Index out_stride,
                     Index out_cols) {
  constexpr Index kSide = kLanes<Scalar>;
  alignas(64) Scalar square[kSide * kSide];
  for (Index o = 0; o < out_cols; o += kSide) {
    for (Index i = 0; i < rows; i += kSide) {
      Scalar* to = out + i * out_stride + o;
      if constexpr (std::is_same_v<Stored, Scalar>) {
        if (o + kSide <= cols && i + kSide <= rows) {
          transpose_square(x + o * x_stride + i, x_stride, to, out_stride);
          continue;
        }
      }
      // An edge, or halves: through a square of its own.
      const Index lines = std::clamp(cols - o, Index{0}, kSide);
      for (Index n = 0; n < kSide; ++n)
        store(square + n * kSide,
              n < lines ? load_up_to(x + (o + n) * x_stride + i, rows - i) : broadcast(Scalar{0}));
      if (lines > 0) transpose_square(square, kSide, square, kSide);
      for (Index n = 0; n < (std::min)(kSide, rows - i); ++n)
        store_up_to(to + n * out_stride, load(square + n * kSide), out_cols - o);
    }
  }
}

template <class Scalar>
void run(const TransposeJob<Scalar>& job) {
  constexpr Index kBand = 64;  // rows, whose cache lines are finished before they are evicted
  for (Index row = 0; row < job.rows; row += kBand) {
    copy_transposed(job.x + row, job.x_stride, (std::min)(kBand, job.rows - row), job.cols,
                    job.out + row * job.out_stride, job.out_stride, job.cols);
  }
}

template <class Stored, class Scalar>
void stage_from(const WeightView& weights, Index first_input, Index depth, Index first_output,
                Scalar* chunk) {
  const auto* data = reinterpret_cast<const Stored*>(weights.data);
  const Index outputs = weights.outputs - first_output;
  const Index width = panel_width(weights.outputs, first_output);
  if (weights.layout == Layout::inputs_contiguous) {
    return copy_transposed(data + first_output * weights.stride + first_input, weights.stride, depth, outputs,
                           chunk, kPanelWidth, width);
  }
  for (Index k = 0; k < depth; ++k) {
    const Stored* row = data + (first_input + k) * weights.stride + first_output;
    if (outputs >= kPanelWidth) {
      GYRE_UNROLL
      for (Index o = 0; o < kPanelWidth; o += kLanes<Scalar>)
        store(chunk + k * kPanelWidth + o, load(row + o));
      continue;
    }
    for (Index o = 0; o < width; o += kLanes<Scalar>)
      store(chunk + k * kPanelWidth + o, load_up_to(row + o, outputs - o));
  }
}

/// Fills chunk[depth][64], as far as the panel is wide.
template <class Scalar>
void stage(const WeightView& weights, Index first_input, Index depth, Index first_output, Scalar* chunk) {
  visit_stored<Scalar>(weights.format, [&]<class Stored>(Stored /*type*/) {
    stage_from<Stored>(weights, first_input, depth, first_output, chunk);
  });
}
