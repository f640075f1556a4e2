// The register tile under every product. Each sum runs through its inputs in order, whatever the tile's
// shape, so a row's result does not depend on the rows beside it. Each kind of tile has four small
// functions: to find a row's inputs, and to start, extend and finish a vector of sums.

template <class Stored, class Scalar>
GYRE_INLINE const Scalar* inputs_of(const FloatTiles<Stored, Scalar>& tiles, Index row) {
  return tiles.x[row] + tiles.first_input;
}
template <class Scalar>
GYRE_INLINE Vector<Scalar> start_sums(const Scalar* /*inputs*/, const Scalar* out, bool fresh) {
  return fresh ? broadcast(Scalar{0}) : load(out);
}
template <class Scalar>
GYRE_INLINE Vector<Scalar> extend_sums(Vector<Scalar> sums, Vector<Scalar> weights, const Scalar* inputs,
                                       Index k) {
  return fma(broadcast(inputs[k]), weights, sums);
}
template <class Stored, class Scalar>
GYRE_INLINE Vector<Scalar> finish_sums(Vector<Scalar> sums, const FloatTiles<Stored, Scalar>& /*tiles*/,
                                       const Scalar* /*inputs*/, Index /*column*/, const Scalar* /*out*/) {
  return sums;
}

GYRE_INLINE Words broadcast_word(const void* from) {
  std::uint32_t word = 0;
  std::memcpy(&word, from, sizeof(word));
  return broadcast(word);
}

GYRE_INLINE const InputGroup* inputs_of(const ByteTiles& tiles, Index row) {
  return tiles.x[row] + tiles.group;
}
GYRE_INLINE DotSums start_sums(const InputGroup* inputs, const float* /*out*/, bool /*fresh*/) {
  return start_dot(inputs->offset);
}
GYRE_INLINE DotSums extend_sums(DotSums sums, Words weights, const InputGroup* inputs, Index k) {
  return dot_bytes(sums, weights, broadcast_word(inputs->codes + 4 * k));
}
GYRE_INLINE Floats finish_sums(DotSums sums, const ByteTiles& tiles, const InputGroup* inputs, Index column,
                               const float* out) {
  const Floats scales = load(tiles.scales + column) * broadcast(inputs->scale);
  return fma(to_floats(sums), scales, tiles.fresh ? broadcast(0.0F) : load(out));
}

GYRE_INLINE const std::int16_t* inputs_of(const ShortTiles& tiles, Index row) { return tiles.x[row]; }
GYRE_INLINE DotSums start_sums(const std::int16_t* /*inputs*/, const float* /*out*/, bool /*fresh*/) {
  return start_dot(0);
}
GYRE_INLINE DotSums extend_sums(DotSums sums, Words weights, const std::int16_t* inputs, Index k) {
  return dot_shorts(sums, weights, broadcast_word(inputs + 2 * k));
}
GYRE_INLINE Floats finish_sums(DotSums sums, const ShortTiles& tiles, const std::int16_t* /*inputs*/,
                               Index column, const float* /*out*/) {
  return tiles.scales != nullptr ? to_floats(sums) * load(tiles.scales + column) : to_floats(sums);
}

/// At each step the prefetch moves on from `ahead` by `advance` bytes.
template <int Rows, int Vectors, class Tiles>
GYRE_TILE void multiply_tile(const Tiles& shared, Index row, Index column, std::uintptr_t ahead,
                             Index advance) {
  const Tiles tiles = shared;  // which no store can alias
  constexpr Index kStep = kVectorBytes / sizeof(*tiles.sums);
  constexpr int kStepBytes = Vectors * kStep * sizeof(*tiles.weights);
  auto* out = tiles.sums + row * tiles.sum_stride + column;
  decltype(inputs_of(tiles, 0)) x[Rows];
  decltype(start_sums(x[0], out, true)) sums[Rows][Vectors];
  GYRE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    x[r] = inputs_of(tiles, row + r);
    GYRE_UNROLL
    for (int v = 0; v < Vectors; ++v)
      sums[r][v] = start_sums(x[r], out + r * tiles.sum_stride + v * kStep, tiles.fresh);
  }
  const auto* next = tiles.weights + column;
  Index k = 0;
  do {
    prefetch<64>(ahead);
    if (kStepBytes > 64 && advance > 64) prefetch<kStepBytes - 64>(ahead + 64);
    ahead += to_size(advance);
    decltype(load(next)) weights[Vectors];
    GYRE_UNROLL
    for (int v = 0; v < Vectors; ++v) weights[v] = load(next + v * kStep);
    next += tiles.weight_stride;
    GYRE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      GYRE_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = extend_sums(sums[r][v], weights[v], x[r], k);
    }
  } while (++k < tiles.depth);
  GYRE_UNROLL
  for (int r = 0; r < Rows; ++r, out += tiles.sum_stride) {
    GYRE_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      store(out + v * kStep, finish_sums(sums[r][v], tiles, x[r], column + v * kStep, out + v * kStep));
    }
  }
}

/// Covers columns [column, width) of Rows rows with tiles of Vectors vectors, then with narrower ones.
template <int Rows, int Vectors, class Tiles>
GYRE_INLINE void multiply_columns(const Tiles& tiles, Index row, Index column, Index width,
                                  Upcoming upcoming) {
  constexpr Index kWidth = Index{Vectors} * kVectorBytes / Index{sizeof(*tiles.sums)};
  for (; column + kWidth <= width; column += kWidth) {
    const std::uintptr_t address = upcoming.address + to_size(column) * sizeof(*tiles.weights);
    multiply_tile<Rows, Vectors>(tiles, row, column, address, upcoming.bytes);
  }
  if constexpr (kWidth > kWidthStep) multiply_columns<Rows, Vectors / 2>(tiles, row, column, width, upcoming);
}

/// Covers rows [row, rows) with tiles of Rows rows, then with lower ones, which may be wider.
/// From here on `upcoming.bytes` are those of one step.
template <int Rows, class Tiles>
GYRE_INLINE void multiply_rows(const Tiles& tiles, Index row, Index rows, Index width, Upcoming upcoming) {
  constexpr unsigned kPanelVectors = kPanelWidth * sizeof(*tiles.sums) / kVectorBytes;
  constexpr int kVectors =
      std::bit_floor((std::min)(unsigned{kSumRegisters / Rows}, (std::min)(kPanelVectors, 8U)));
  for (; row + Rows <= rows; row += Rows) {
    for (Index r = row; upcoming.out != 0 && r < row + Rows; ++r) {
      prefetch<kPanelVectors * kVectorBytes>(upcoming.out + to_size(r * upcoming.out_stride));
    }
    multiply_columns<Rows, kVectors>(tiles, row, 0, width, upcoming);
    upcoming.address += to_size(upcoming.bytes * tiles.depth);
  }
  if constexpr (Rows > 1) multiply_rows<Rows == 6 ? 4 : Rows - 1>(tiles, row, rows, width, upcoming);
}

inline constexpr int kFloatTileRows = kSumRegisters < 12 ? 2 : 6;

/// `width` is a multiple of 16, up to 64; the depth is positive.
template <class Tiles>
void multiply_tiles(const Tiles& tiles, Index rows, Index width, const Upcoming& upcoming) {
  constexpr int kRows =
      std::is_integral_v<std::remove_pointer_t<decltype(tiles.weights)>> ? kIntegerTileRows : kFloatTileRows;
  const auto steps = static_cast<float>(divide_up(rows, kRows) * tiles.depth);
  const auto advance = static_cast<Index>(static_cast<float>(upcoming.bytes) / steps);
  multiply_rows<kRows>(tiles, 0, rows, width, {upcoming.address, advance, upcoming.out, upcoming.out_stride});
}
