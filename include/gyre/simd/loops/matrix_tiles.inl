// The tiles of a set with a matrix unit, which take the place of the register tiles for bytes and for terms.
// A matrix register holds 16 rows of 16 words. Registers 0 to 3 are a square of sums, 4 and 5 its upper and
// lower inputs, 6 and 7 its left and right weights.

inline constexpr Index kSquare = 2 * kMatrixRows;

/// Up to 32 rows by 32 outputs of some tiles.
struct Square {
  Index row;
  Index column;
  Index rows;
  Index width;

  [[nodiscard]] GYRE_INLINE bool tall() const { return rows > kMatrixRows; }
  [[nodiscard]] GYRE_INLINE bool wide() const { return width > kWidthStep; }
};

GYRE_INLINE void zero_square() {
  zero_matrix<0>();
  zero_matrix<1>();
  zero_matrix<2>();
  zero_matrix<3>();
}

/// Between registers 0 to 3 and sums that lie `stride` apart.
template <bool Store, class Sum>
GYRE_INLINE void move_square(const Square& square, Sum* sums, Index stride) {
  const auto move = [&]<int Register>() {
    Sum* corner = sums + Register / 2 * kMatrixRows * stride + Register % 2 * kWidthStep;
    if ((Register / 2 == 1 && !square.tall()) || (Register % 2 == 1 && !square.wide())) return;
    Store ? store_matrix<Register>(corner, 4 * stride) : load_matrix<Register>(corner, 4 * stride);
  };
  move.template operator()<0>();
  move.template operator()<1>();
  move.template operator()<2>();
  move.template operator()<3>();
}

/// Adds the products over the tiles' whole depth to the square. Each step prefetches `advance` more bytes.
template <class Input, class Tiles>
GYRE_INLINE void extend_square(const Square& square, const Tiles& tiles, Index terms, std::uintptr_t& ahead,
                               Index advance) {
  const Index x_stride = tiles.x.stride;
  const std::byte* x = tiles.x.data + square.row * x_stride;
  for (Index k = 0; k < tiles.depth; k += kMatrixRows) {
    for (const std::uintptr_t end = ahead + to_size(advance); ahead < end; ahead += 64) prefetch<64>(ahead);
    const std::uint32_t* weights = tiles.weights + k * tiles.weight_stride + square.column;
    stream_matrix<6>(weights, 4 * tiles.weight_stride);
    if (square.wide()) stream_matrix<7>(weights + kWidthStep, 4 * tiles.weight_stride);
    for (Index term = 0; term < terms; ++term, x += 64) {
      load_matrix<4>(x, x_stride);
      multiply_matrices<Input, 0, 4, 6>();
      if (square.wide()) multiply_matrices<Input, 1, 4, 7>();
      if (!square.tall()) continue;
      load_matrix<5>(x + kMatrixRows * x_stride, x_stride);
      multiply_matrices<Input, 2, 5, 6>();
      if (square.wide()) multiply_matrices<Input, 3, 5, 7>();
    }
  }
}

GYRE_INLINE void multiply_square(const Square& square, const TermTiles& tiles, std::uintptr_t& ahead,
                                 Index advance) {
  float* out = tiles.sums + square.row * tiles.sum_stride + square.column;
  tiles.fresh ? zero_square() : move_square</*Store=*/false>(square, out, tiles.sum_stride);
  extend_square<Eigen::bfloat16>(square, tiles, tiles.terms, ahead, advance);
  move_square</*Store=*/true>(square, out, tiles.sum_stride);
}

/// The integer sums are those of the register tiles, and are scaled alike, so either gives the same bits.
GYRE_INLINE void multiply_square(const Square& square, const ByteTiles& tiles, std::uintptr_t& ahead,
                                 Index advance) {
  alignas(64) std::uint32_t dots[kSquare * kSquare];
  zero_square();
  extend_square<std::int8_t>(square, tiles, 1, ahead, advance);
  move_square</*Store=*/true>(square, dots, kSquare);
  const Floats left = load(tiles.scales + square.column);
  const Floats right = load(tiles.scales + square.column + kWidthStep);
  float* out = tiles.sums + square.row * tiles.sum_stride + square.column;
  for (Index r = 0; r < square.rows; ++r, out += tiles.sum_stride) {
    const InputGroup* x = inputs_of(tiles, square.row + r);
    const float* earlier = earlier_sums(tiles, out);
    const DotSums start = start_sums(x, earlier);
    const Floats first = scale_sums(start + DotSums(load(dots + r * kSquare)), left, x, earlier);
    if (square.wide()) {
      store(out + kWidthStep, scale_sums(start + DotSums(load(dots + r * kSquare + kWidthStep)), right, x,
                                         earlier + kWidthStep));
    }
    store(out, first);
  }
}

template <MatrixTiles Tiles>
void multiply_tiles(const Tiles& shared, Index rows, Index width, const Prefetch& upcoming) {
  const Tiles tiles = shared;  // which no store can alias
  const Index steps = divide_up(rows, kSquare) * divide_up(width, kSquare) * (tiles.depth / kMatrixRows);
  const Index advance = upcoming.bytes / steps;
  std::uintptr_t ahead = upcoming.address;
  for (Index row = 0; row < rows; row += kSquare) {
    const Index height = (std::min)(rows - row, kSquare);
    prefetch_outputs<float>(upcoming, row, height);
    for (Index column = 0; column < width; column += kSquare)
      multiply_square({row, column, height, (std::min)(width - column, kSquare)}, tiles, ahead, advance);
  }
}

/// A band is one square high, so that its inputs stay in the first-level cache while the weights stream by.
/// For q6 and q4 it is as high as it can be, since each band expands the codes anew.
template <class Scalar>
void run(const MatrixProductJob<Scalar>& job) {
  const MatrixRegisters registers((std::min)(job.rows, kMatrixRows));
  const Format format = job.product->linear.weights.format;
  // Streams are made of register tiles, whose sums of terms would have other bits.
  if (format == Format::bf16)
    return multiply_panels<Scalar>(TermProductJob<Scalar>{job}, kSquare, /*streams=*/1);
  multiply_panels<Scalar>(Lossy<ProductJob<Scalar>>{job}, format == Format::q8 ? kSquare : kBandRows<Scalar>);
}
