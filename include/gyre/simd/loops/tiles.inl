// The register tile under every product. Each sum runs through its inputs in order, whatever the tile's
// shape, so a row's result does not depend on the rows beside it. Each kind of tile has four small
// functions: to find a row's inputs, and to start, extend and finish a vector of sums.

template <class Stored, class Scalar>
GYRE_INLINE const Scalar* inputs_of(const FloatTiles<Stored, Scalar>& tiles, Index row) {
  return tiles.x[row] + tiles.first_input;
}
template <class Scalar>
GYRE_INLINE Vector<Scalar> start_sums(const Scalar* /*inputs*/, const Scalar* earlier) {
  return load(earlier);
}
template <class Scalar>
GYRE_INLINE Vector<Scalar> extend_sums(Vector<Scalar> sums, Vector<Scalar> weights, const Scalar* inputs,
                                       Index k) {
  return fma(broadcast(inputs[k]), weights, sums);
}
template <class Stored, class Scalar>
GYRE_INLINE Vector<Scalar> finish_sums(Vector<Scalar> sums, const FloatTiles<Stored, Scalar>& /*tiles*/,
                                       const Scalar* /*inputs*/, Index /*column*/,
                                       const Scalar* /*earlier*/) {
  return sums;
}

GYRE_INLINE Words broadcast_word(const void* from) {
  std::uint32_t word = 0;
  std::memcpy(&word, from, sizeof(word));
  return broadcast(word);
}

// Templates, since only some sets have `dot_halves`.
GYRE_INLINE const Eigen::bfloat16* inputs_of(const TermTiles& tiles, Index row) { return tiles.x[row]; }
GYRE_INLINE Floats start_sums(const Eigen::bfloat16* /*inputs*/, const float* earlier) {
  return load(earlier);
}
template <class V>
GYRE_INLINE V extend_sums(V sums, Words weights, const Eigen::bfloat16* inputs, Index k) {
  return dot_halves(sums, weights, broadcast_word(inputs + 2 * k));
}
GYRE_INLINE Floats finish_sums(Floats sums, const TermTiles& /*tiles*/, const Eigen::bfloat16* /*inputs*/,
                               Index /*column*/, const float* /*earlier*/) {
  return sums;
}

GYRE_INLINE const InputGroup* inputs_of(const ByteTiles& tiles, Index row) { return tiles.x[row]; }
GYRE_INLINE DotSums start_sums(const InputGroup* inputs, const float* /*earlier*/) {
  return start_dot(inputs->offset);
}
GYRE_INLINE DotSums extend_sums(DotSums sums, Words weights, const InputGroup* inputs, Index k) {
  return dot_bytes(sums, weights, broadcast_word(inputs->codes + 4 * k));
}
GYRE_INLINE Floats scale_sums(DotSums sums, Floats weight_scales, const InputGroup* inputs,
                              const float* earlier) {
  return fma(to_floats(sums), weight_scales * broadcast(inputs->scale), load(earlier));
}
GYRE_INLINE Floats finish_sums(DotSums sums, const ByteTiles& tiles, const InputGroup* inputs, Index column,
                               const float* earlier) {
  return scale_sums(sums, load(tiles.scales + column), inputs, earlier);
}

GYRE_INLINE const std::int16_t* inputs_of(const ShortTiles& tiles, Index row) { return tiles.x[row]; }
GYRE_INLINE DotSums start_sums(const std::int16_t* /*inputs*/, const float* /*earlier*/) {
  return start_dot(0);
}
GYRE_INLINE DotSums extend_sums(DotSums sums, Words weights, const std::int16_t* inputs, Index k) {
  return dot_shorts(sums, weights, broadcast_word(inputs + 2 * k));
}
GYRE_INLINE Floats finish_sums(DotSums sums, const ShortTiles& tiles, const std::int16_t* /*inputs*/,
                               Index column, const float* /*earlier*/) {
  return tiles.scales != nullptr ? to_floats(sums) * load(tiles.scales + column) : to_floats(sums);
}

/// A row of weights meets input k, or word k, from each row of x.
template <class Sum, int Rows, int Vectors, class Weight, class Input>
GYRE_INLINE void extend_rows(Sum (&sums)[Rows][Vectors], const Weight* weights, const Input* const* x,
                             Index k) {
  GYRE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    GYRE_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[r][v] = extend_sums(sums[r][v], weights[v], x[r], k);
  }
}

/// Step k of a tile.
template <class Sum, int Rows, int Vectors, class Stored, class Scalar, class Input>
GYRE_INLINE void extend_tile(Sum (&sums)[Rows][Vectors], const TileOperands<Stored, Scalar>& /*tiles*/,
                             const Stored* row, const Input* const* x, Index k) {
  decltype(load(row)) weights[Vectors];
  GYRE_UNROLL
  for (int v = 0; v < Vectors; ++v) weights[v] = load(row + v * kLanes<Scalar>);
  extend_rows(sums, weights, x, k);
}

template <int Rows, int Vectors>
GYRE_INLINE void extend_tile(Floats (&sums)[Rows][Vectors], const PairTiles& tiles, const std::uint32_t* row,
                             const float* const* x, Index k) {
  GYRE_UNROLL
  for (int half = 0; half < 2; ++half) {
    if (half == 1 && 2 * k + 1 == tiles.inputs) return;
    row = opaque(row);  // to load the words again: there is no register to keep them in
    Floats weights[Vectors];
    GYRE_UNROLL
    for (int v = 0; v < Vectors; ++v) weights[v] = half_of_pairs(load(row + v * kLanes<float>), half);
    extend_rows(sums, weights, x, 2 * k + half);
  }
}

template <class Sum, int Rows, int Vectors, Q4Tiles Tiles>
GYRE_INLINE void extend_tile(Sum (&sums)[Rows][Vectors], const Tiles& tiles, const std::uint32_t* block,
                             const InputGroup* const* x, Index k, Lookahead& ahead);  // in q4.inl
template <class Sum, int Rows, int Vectors>
GYRE_INLINE void extend_tile(Sum (&sums)[Rows][Vectors], const SixBitTiles& tiles, const std::uint32_t* words,
                             const InputGroup* const* x, Index k, Lookahead& ahead);  // in q6.inl

/// Rows [row, row + rows) by Vectors vectors from `column` on. With fewer than Rows rows, the last stands in
/// for the missing.
template <int Rows, int Vectors, class Tiles>
void multiply_tile(const Tiles& shared, Index row, Index rows, Index column, Lookahead ahead) {
  const Tiles tiles = shared;  // which no store can alias
  constexpr Index kStep = kVectorBytes / sizeof(*tiles.sums);
  auto* out = tiles.sums + row * tiles.sum_stride + column;
  decltype(inputs_of(tiles, 0)) x[Rows];
  decltype(start_sums(x[0], out)) sums[Rows][Vectors];
  GYRE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    const Index own = r == 0 || r < rows ? r : rows - 1;
    x[r] = inputs_of(tiles, row + own);
    const auto* earlier = earlier_sums(tiles, out + own * tiles.sum_stride);
    GYRE_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[r][v] = start_sums(x[r], earlier + v * kStep);
  }
  const auto* next = tiles.weights + column;
  Index k = 0;
  do {
    if constexpr (Tiles::kPrefetchesInStep > 0) {
      extend_tile(sums, tiles, next, x, k, ahead);
    } else {
      ahead.step<Vectors * kStep * sizeof(*next)>();
      extend_tile(sums, tiles, next, x, k);
    }
    next += tiles.weight_stride;
  } while (++k < tiles.depth);
  GYRE_UNROLL
  for (int r = 0; r < Rows; ++r, out += tiles.sum_stride) {
    if (r > 0 && r == rows) return;
    GYRE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      store(out + v * kStep,
            finish_sums(sums[r][v], tiles, x[r], column + v * kStep, earlier_sums(tiles, out) + v * kStep));
    }
  }
}

inline constexpr int kFloatTileRows = kSumRegisters < 12 ? 2 : 6;

/// The most rows of a tile, and the most vectors of sums. Those of q4 have a second set, for half a block.
template <class Tiles>
inline constexpr int kTileRows = std::is_same_v<Tiles, ByteTiles>     ? kByteTileRows
                                 : std::is_same_v<Tiles, NibbleTiles> ? NibbleTiles::kMostRows
                                 : std::is_same_v<Tiles, SixBitTiles> ? SixBitTiles::kMostRows
                                 : std::is_same_v<Tiles, CodeTiles>   ? 3
                                                                      : kFloatTileRows;
template <class Tiles>
inline constexpr int kTileSums = Q4Tiles<Tiles> ? kSumRegisters * 2 / 3 : kSumRegisters;

/// The largest tile within Rows by Width whose sums fit in the registers.
template <class Tiles, int Rows, int Width = kPanelWidth>
constexpr TileShape<Tiles> tile_within() {
  constexpr int kRows = (std::min)(Rows, kTileRows<Tiles>);
  constexpr int kStep = kVectorBytes / sizeof(*Tiles::sums);
  constexpr int kVectors = std::bit_floor(unsigned{(std::min)({kTileSums<Tiles> / kRows, Width / kStep, 8})});
  return {kRows, Index{kVectors} * kStep, multiply_tile<kRows, kVectors, Tiles>};
}

/// How many bytes ahead a stream that is read in one pass is prefetched.
inline constexpr std::uintptr_t kLead = 4096;

/// What follows the `bytes` at `current`, which `rows` rows are about to meet. If one tile holds all their
/// sums, they read those bytes once and in order, and a short lead does.
GYRE_INLINE Prefetch after(const void* current, Index bytes, Index rows) {
  const bool one_pass = rows == 1 || rows * kPanelWidth <= Index{kSumRegisters} * kLanes<float>;
  return {reinterpret_cast<std::uintptr_t>(current) + (one_pass ? kLead : to_size(bytes)), bytes};
}

/// `width` is a multiple of 16, up to 64; the depth is positive.
template <class Tiles>
void multiply_tiles(const Tiles& tiles, Index rows, Index width, const Prefetch& upcoming) {
  // The first that fits is taken. Narrow tiles wait on latency, so there spare rows cost next to nothing.
  // Halves go without the middle width, which would only speed up their last panel.
  constexpr bool kHalves = Half<std::remove_cvref_t<decltype(*tiles.weights)>> ||
                           std::is_same_v<Tiles, PairTiles> || std::is_same_v<Tiles, TermTiles>;
  constexpr int kMiddle = kHalves ? 64 : 32;
  static constexpr TileShape<Tiles> kShapes[] = {
      tile_within<Tiles, 1>(),          tile_within<Tiles, 1, kMiddle>(), tile_within<Tiles, 2>(),
      tile_within<Tiles, 3>(),          tile_within<Tiles, 4>(),          tile_within<Tiles, 6>(),
      tile_within<Tiles, 6, kMiddle>(), tile_within<Tiles, 6, 16>()};
  // The prefetch runs in order through all the tiles, each of which takes a share for its columns.
  const Index tile_steps = tiles.depth * (std::max)(Tiles::kPrefetchesInStep, Index{1});
  const auto steps = static_cast<float>(divide_up(rows, kTileRows<Tiles>) * width * tile_steps);
  const auto advance_by_16 =
      static_cast<Index>(static_cast<float>(upcoming.bytes * kWidthStep) / steps + 0.99F);
  std::uintptr_t ahead = upcoming.address;
  for (Index row = 0; row < rows; row += kTileRows<Tiles>) {
    const Index height = (std::min)(rows - row, Index{kTileRows<Tiles>});
    prefetch_outputs<std::remove_cvref_t<decltype(*tiles.sums)>>(upcoming, row, height);
    const TileShape<Tiles>* shape = kShapes;
    for (Index column = 0; column < width; column += shape->width) {
      while (shape->rows < height || column + shape->width > width) ++shape;
      const Index advance = advance_by_16 * shape->width / kWidthStep;
      shape->multiply(tiles, row, height, column, {ahead, advance});
      ahead += to_size(advance * tile_steps);
    }
  }
}
