// Three ways from 4-bit codes to the same integer sums: a few rows meet them as they are read, and many rows
// meet them expanded to the bytes of q8 or, where that is faster, only unpacked. The first and the last
// apply each grid once: the sum of (first + step * code) * input is
//   first * the sum of inputs + step * the sum of code * input.

/// A q4 grid maps code c to the byte first + c * step. Its low nibble is the step, from 0 to 15; its high
/// nibble puts zero at a code from 5.5 to 9.25, in quarters.
struct Grid {
  Words step;
  Words first;
};

GYRE_INLINE Grid grid_of(Words byte) {
  const Words step = byte & 15U;
  return {step, broadcast(128U) - (step * (((byte >> 4) & 15U) + broadcast(22U)) >> 2)};
}

/// Whether the set sums byte products in 16 bits, where all those of a grid's 32 codes fit.
template <class V>
concept AddsPairs = requires(DotSums sums, V words) { add_pairs(sums, words, words); };

/// Some vectors of columns of a q4 block.
struct PackedCodes {
  const std::uint16_t* grids;
  const std::uint32_t* nibbles;
  Index width;

  GYRE_INLINE PackedCodes(const void* block, Index panel_width, Index column)
      : grids(static_cast<const std::uint16_t*>(block) + column),
        nibbles(static_cast<const std::uint32_t*>(block) + kHeaderBytes / 4 + column),
        width(panel_width) {}

  /// One of a half's 8 words: the codes of four inputs, one in each byte.
  [[nodiscard]] GYRE_INLINE Words codes(Index half, Index word, Index v = 0) const {
    const Words eight = load(nibbles + (4 * half + word / 2) * width + v * kLanes<float>);
    return (word % 2 == 0 ? eight : eight >> 4) & 0x0F0F'0F0FU;
  }
  [[nodiscard]] GYRE_INLINE Grid grid(int half, Index v = 0) const {
    return grid_of(load(grids + v * kLanes<float>) >> 8 * half);
  }

  /// As `add_dots` takes them.
  [[nodiscard]] GYRE_INLINE Words steps(int half, Index v = 0) const {
    const Words step = grid(half, v).step;
    return AddsPairs<Words> ? step + (step << 16) : step;
  }

  /// What each half's sum of inputs is multiplied by, in 16 bits. That also makes up for the set's bias.
  [[nodiscard]] GYRE_INLINE Words firsts(Index v = 0) const {
    return (first(0, v) & 0xFFFFU) + (first(1, v) << 16);
  }
  [[nodiscard]] GYRE_INLINE Words first(int half, Index v) const {
    return grid(half, v).first + (grid(half, v).step - broadcast(1U)) * broadcast(std::uint32_t{kByteBias});
  }
};

/// The same of a block of CodeTiles.
struct UnpackedCodes {
  const std::uint32_t* words;

  [[nodiscard]] GYRE_INLINE Words row(Index index, Index v) const {
    return load(words + index * kPanelWidth + v * kLanes<float>);
  }
  [[nodiscard]] GYRE_INLINE Words codes(Index half, Index word, Index v) const {
    return row(8 * half + word, v);
  }
  [[nodiscard]] GYRE_INLINE Words steps(int half, Index v) const { return row(CodeTiles::kSteps + half, v); }
  [[nodiscard]] GYRE_INLINE Words firsts(Index v) const { return row(CodeTiles::kFirsts, v); }
};

/// `words` point at some columns of block k.
GYRE_INLINE PackedCodes codes_at(const NibbleTiles& tiles, const std::uint32_t* words, Index k) {
  const std::uint32_t* block = tiles.weights + k * tiles.weight_stride;
  return {block, tiles.panel_width, words - block};
}
GYRE_INLINE UnpackedCodes codes_at(const CodeTiles& /*tiles*/, const std::uint32_t* words, Index /*k*/) {
  return {words};
}

/// Turns q4 blocks of a panel into q8 blocks of stride 64.
template <class Word>
void expand_q4(const std::byte* block, Index count, Index width, Word* out) {
  for (; count > 0; --count, block += block_bytes(Format::q4, width), out += kBlock / 4 * kPanelWidth) {
    for (Index column = 0; column < width; column += kLanes<Word>) {
      const PackedCodes packed{block, width, column};
      for (int half = 0; half < 2; ++half) {
        const Grid grid = packed.grid(half);
        const Words firsts = grid.first * broadcast(0x0101'0101U);
        GYRE_UNROLL
        for (int i = 0; i < 8; ++i)  // no byte carries into the next
          store(out + (8 * half + i) * kPanelWidth + column, packed.codes(half, i) * grid.step + firsts);
      }
    }
  }
}

/// Turns q4 blocks of a panel into the blocks of CodeTiles.
template <class Word>
void unpack_q4(const std::byte* block, Index count, Index width, Word* out) {
  for (; count > 0; --count, block += block_bytes(Format::q4, width), out += CodeTiles::kBlockWords) {
    for (Index column = 0; column < width; column += kLanes<Word>) {
      const PackedCodes packed{block, width, column};
      GYRE_UNROLL
      for (int i = 0; i < 16; ++i) store(out + i * kPanelWidth + column, packed.codes(i / 8, i % 8));
      for (const int half : {0, 1})
        store(out + (CodeTiles::kSteps + half) * kPanelWidth + column, packed.steps(half));
      store(out + CodeTiles::kFirsts * kPanelWidth + column, packed.firsts());
    }
  }
}

/// `dot_bytes`, for the sums of half a block.
template <class Sum, class V>
GYRE_INLINE Sum dot_codes(Sum dots, V codes, V inputs) {
  if constexpr (AddsPairs<V>)
    return add_pairs(dots, codes, inputs);
  else
    return dot_bytes(dots, codes, inputs);
}

/// Adds such sums, times their grid's step.
template <class Sum, class V>
GYRE_INLINE Sum add_dots(Sum sums, Sum dots, V steps) {
  if constexpr (AddsPairs<V>)
    return dot_shorts(sums, V(dots), steps);
  else
    return sums + dots * Sum(steps);
}

/// A step of these tiles is a whole block.
template <class Sum, int Rows, int Vectors, Q4Tiles Tiles>
GYRE_INLINE void extend_tile(Sum (&sums)[Rows][Vectors], const Tiles& tiles, const std::uint32_t* block,
                             const InputGroup* const* x, Index k, Lookahead& ahead) {
  const auto weights = codes_at(tiles, block, k);
  GYRE_UNROLL
  for (int half = 0; half < 2; ++half) {
    Sum dots[Rows][Vectors] = {};
    GYRE_UNROLL
    for (int word = 0; word < 8; ++word) {
      if (word % 2 == 0) ahead.step<Vectors * kVectorBytes>();
      GYRE_UNROLL
      for (int n = 0; n < Rows * Vectors; ++n) {
        const auto [r, v] = std::pair{n / Vectors, n % Vectors};
        dots[r][v] = dot_codes(dots[r][v], weights.codes(half, word, v),
                               broadcast_word(x[r]->codes + k * kBlock + 32 * half + 4 * word));
      }
    }
    GYRE_UNROLL
    for (int n = 0; n < Rows * Vectors; ++n) {
      const auto [r, v] = std::pair{n / Vectors, n % Vectors};
      sums[r][v] = add_dots(sums[r][v], dots[r][v], weights.steps(half, v));
    }
  }
  GYRE_UNROLL
  for (int n = 0; n < Rows * Vectors; ++n) {
    const auto [r, v] = std::pair{n / Vectors, n % Vectors};
    sums[r][v] = dot_shorts(sums[r][v], weights.firsts(v), broadcast_word(x[r]->totals + 2 * k));
  }
}

/// As `multiply_tiles`, where the weights are q4 blocks.
template <class Tiles, class V = Words>
GYRE_INLINE void multiply_q4(Tiles tiles, Index rows, Index width, const Prefetch& upcoming) {
  const auto* block = reinterpret_cast<const std::byte*>(tiles.weights);
  const Index blocks = tiles.depth / (kBlock / 4);
  if constexpr (std::is_integral_v<Lane<DotSums>>) {  // floats would not hold every sum on the way
    if (rows <= NibbleTiles::kMostRows) {
      tiles.weight_stride = block_bytes(Format::q4, width) / 4;
      tiles.depth = blocks;
      return multiply_tiles(NibbleTiles{tiles, width}, rows, width, upcoming);
    }
  }
  alignas(64) std::uint32_t words[kGroup / kBlock * CodeTiles::kBlockWords];
  tiles.weights = words;
  if constexpr (AddsPairs<V>) {
    unpack_q4(block, blocks, width, words);
    tiles.weight_stride = CodeTiles::kBlockWords;
    tiles.depth = blocks;
    multiply_tiles(CodeTiles{tiles}, rows, width, upcoming);
  } else {
    expand_q4(block, blocks, width, words);
    tiles.weight_stride = kPanelWidth;
    multiply_tiles(tiles, rows, width, upcoming);
  }
}
