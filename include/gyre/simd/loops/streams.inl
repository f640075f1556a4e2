// A single row by several panels at once. One stream of reads leaves the memory idle for part of the time, so
// the panels take short turns, while their sums wait in the first-level cache. The sums are those of the
// tiles.

/// `first` are the tiles of the first panel, and each next panel lies `gap` bytes further on.
template <class Tiles>
void multiply_streams(const Tiles& first, Index panels, Index gap) {
  const Tiles tiles = first;                   // which no store can alias
  constexpr Index kTurn = 2;                   // steps
  constexpr std::uintptr_t kStreamLead = 512;  // bytes
  constexpr Index kStep = kVectorBytes / sizeof(*tiles.sums);
  constexpr int kVectors = kPanelWidth / kStep;
  const Index stride = gap / Index{sizeof(*tiles.weights)};
  const auto* x = inputs_of(tiles, 0);
  decltype(start_sums(x, tiles.sums)) waiting[kMostStreams][kVectors], sums[1][kVectors];
  for (Index panel = 0; panel < panels; ++panel) {
    const auto* earlier = earlier_sums(tiles, tiles.sums + panel * kPanelWidth);
    GYRE_UNROLL
    for (int v = 0; v < kVectors; ++v) waiting[panel][v] = start_sums(x, earlier + v * kStep);
  }
  for (Index k = 0; k < tiles.depth; k += kTurn) {
    for (Index panel = 0; panel < panels; ++panel) {
      GYRE_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[0][v] = waiting[panel][v];
      GYRE_UNROLL
      for (Index step = k; step < k + kTurn; ++step) {
        const auto* weights = tiles.weights + panel * stride + step * kPanelWidth;
        prefetch<kPanelWidth * sizeof(*weights)>(reinterpret_cast<std::uintptr_t>(weights) + kStreamLead);
        if (step < tiles.depth) extend_tile(sums, tiles, weights, &x, step);
      }
      GYRE_UNROLL
      for (int v = 0; v < kVectors; ++v) waiting[panel][v] = sums[0][v];
    }
  }
  for (Index panel = 0; panel < panels; ++panel) {
    auto* out = tiles.sums + panel * kPanelWidth;
    const Index first_scale = panel * gap / Index{sizeof(Eigen::bfloat16)};  // of bytes, which have any
    GYRE_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      store(out + v * kStep, finish_sums(waiting[panel][v], tiles, x, first_scale + v * kStep,
                                         earlier_sums(tiles, out) + v * kStep));
    }
  }
}

/// `multiply_tiles` for a chunk of packed weights, or for that chunk of each panel that the sums span.
template <class Tiles, class Scalar>
GYRE_INLINE void multiply_chunk(const Tiles& tiles, const WeightView& weights, const Sums<Scalar>& sums,
                                const Prefetch& upcoming) {
  if (sums.width <= kPanelWidth) return multiply_tiles(tiles, sums.rows, sums.width, upcoming);
  multiply_streams(tiles, sums.width / kPanelWidth, panel_bytes(weights.format, weights.inputs, kPanelWidth));
}
