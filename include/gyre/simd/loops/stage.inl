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
      const Index lines = std::clamp(cols - o, Index{0}, kSide);
      const Index height = (std::min)(kSide, rows - i);
      for (Index n = 0; n < lines; ++n)
        store(square + n * kSide, load_up_to(x + (o + n) * x_stride + i, height));
      if (o + kSide <= out_cols && height == kSide && lines > kSide / 4) {
        for (Index n = lines; n < kSide; ++n) store(square + n * kSide, broadcast(Scalar{0}));
        transpose_square(square, kSide, to, out_stride);
        continue;
      }
      for (Index row = 0; lines < out_cols - o && row < height; ++row)
        store_up_to(to + row * out_stride, broadcast(Scalar{0}), out_cols - o);
      for (Index n = 0; n < lines; ++n) {
        for (Index row = 0; row < height; ++row) to[row * out_stride + n] = square[n * kSide + row];
      }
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
    for (Index o = 0; o < width; o += kLanes<Scalar>)
      store(chunk + k * kPanelWidth + o, load_up_to(row + o, outputs - o));
  }
}

/// Fills chunk[depth][64], as far as the panel is wide. Doubles come from doubles only, floats from the rest.
template <class Scalar>
void stage(const WeightView& weights, Index first_input, Index depth, Index first_output, Scalar* chunk) {
  if constexpr (std::is_same_v<Scalar, float>) {
    if (weights.format == Format::bf16)
      return stage_from<Eigen::bfloat16>(weights, first_input, depth, first_output, chunk);
    if (weights.format == Format::f16)
      return stage_from<Eigen::half>(weights, first_input, depth, first_output, chunk);
  }
  stage_from<Scalar>(weights, first_input, depth, first_output, chunk);
}
