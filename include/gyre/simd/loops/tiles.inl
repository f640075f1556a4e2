// The register tiles under every product. Each sum runs through its inputs in order, whatever the tile's
// shape, so a row's result does not depend on the rows beside it.

template <int Bytes>
GYRE_INLINE void prefetch_lines(std::uintptr_t address) {
  GYRE_UNROLL
  for (int line = 0; line < Bytes; line += 64) prefetch(address + to_size(line));
}

/// `upcoming.bytes` is how far the prefetch advances with each input.
template <int Rows, int Vectors, class Scalar, class Stored>
GYRE_TILE void multiply_tile(const FloatTiles<Scalar, Stored>& tiles, Index row, Index column,
                             Upcoming upcoming) {
  using V = Vector<Scalar>;
  constexpr Index kStep = kLanes<Scalar>;
  const Index sum_stride = tiles.sum_stride;
  Scalar* out = tiles.sums + row * sum_stride + column;
  const Scalar* x[Rows];
  V sums[Rows][Vectors];
  GYRE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    x[r] = tiles.x[row + r] + tiles.first_input;
    GYRE_UNROLL
    for (int v = 0; v < Vectors; ++v)
      sums[r][v] = tiles.fresh ? constant<V>(0) : load(out + r * sum_stride + v * kStep);
  }
  for (Index k = 0; k < tiles.depth; ++k) {
    prefetch_lines<Vectors * kStep * sizeof(Stored)>(upcoming.address + to_size(k * upcoming.bytes));
    V weights[Vectors];
    GYRE_UNROLL
    for (int v = 0; v < Vectors; ++v)
      weights[v] = load(tiles.weights + k * tiles.weight_stride + column + v * kStep);
    GYRE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const V input = broadcast(x[r][k]);
      GYRE_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = fma(input, weights[v], sums[r][v]);
    }
  }
  GYRE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    GYRE_UNROLL
    for (int v = 0; v < Vectors; ++v) store(out + r * sum_stride + v * kStep, sums[r][v]);
  }
}

template <int Rows, int Vectors>
GYRE_TILE void multiply_tile(const ByteTiles& tiles, Index row, Index column, Upcoming upcoming) {
  constexpr Index kStep = kLanes<float>;
  const InputGroup* x[Rows];
  DotSums sums[Rows][Vectors];
  GYRE_UNROLL
  for (int r = 0; r < Rows; ++r) {
    x[r] = tiles.x[row + r] + tiles.group;
    GYRE_UNROLL
    for (int v = 0; v < Vectors; ++v) sums[r][v] = start_dot(x[r]->offset);
  }
  for (Index k = 0; k < tiles.depth; ++k) {
    prefetch_lines<Vectors * kVectorBytes>(upcoming.address + to_size(k * upcoming.bytes));
    Words weights[Vectors];
    GYRE_UNROLL
    for (int v = 0; v < Vectors; ++v)
      weights[v] = load(tiles.weights + k * tiles.weight_stride + column + v * kStep);
    GYRE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      std::uint32_t four_inputs = 0;
      std::memcpy(&four_inputs, x[r]->codes + 4 * k, 4);
      const Words inputs = broadcast(four_inputs);
      GYRE_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[r][v] = dot(sums[r][v], weights[v], inputs);
    }
  }
  const ByteTiles local = tiles;  // the stores below could otherwise alias its fields
  GYRE_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    const Floats scales = load(local.scales + column + v * kStep);
    GYRE_UNROLL
    for (int r = 0; r < Rows; ++r) {
      float* out = local.sums + (row + r) * local.sum_stride + column + v * kStep;
      const Floats before = local.fresh ? broadcast(0.0F) : load(out);
      store(out, fma(to_floats(sums[r][v]), scales * broadcast(x[r]->scale), before));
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
    multiply_tile<Rows, Vectors>(tiles, row, column, {address, upcoming.bytes});
  }
  if constexpr (kWidth > kWidthStep) multiply_columns<Rows, Vectors / 2>(tiles, row, column, width, upcoming);
}

/// Covers rows [row, rows) with tiles of Rows rows, then with one that is lower and, if it can be, wider.
template <int Rows, class Tiles>
GYRE_INLINE void multiply_rows(const Tiles& tiles, Index row, Index rows, Index width, Upcoming upcoming) {
  constexpr unsigned kPanelVectors = kPanelWidth * sizeof(*tiles.sums) / kVectorBytes;
  constexpr int kVectors =
      std::bit_floor((std::min)(unsigned{kSumRegisters / Rows}, (std::min)(kPanelVectors, 8U)));
  for (; row + Rows <= rows; row += Rows) {
    multiply_columns<Rows, kVectors>(tiles, row, 0, width, upcoming);
    upcoming.address += to_size(upcoming.bytes * tiles.depth);
  }
  if constexpr (Rows > 1) multiply_rows<Rows - 1>(tiles, row, rows, width, upcoming);
}

inline constexpr int kFloatTileRows = kSumRegisters < 12 ? 3 : 6;

/// `width` is a multiple of 16, up to 64.
template <class Tiles>
void multiply_tiles(const Tiles& tiles, Index rows, Index width, Upcoming upcoming) {
  constexpr int kRows = std::is_same_v<Tiles, ByteTiles> ? kByteTileRows : kFloatTileRows;
  const Index steps = divide_up(rows, kRows) * tiles.depth;
  multiply_rows<kRows>(tiles, 0, rows, width, {upcoming.address, divide_up(upcoming.bytes, steps)});
}
