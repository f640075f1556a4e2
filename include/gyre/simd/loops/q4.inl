// Three ways from 4-bit codes to the same integer sums: a single row meets them as they are read, and many
// rows meet them expanded to the bytes of q8 or, where that is faster, only unpacked. The first and the last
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

/// Reads one half of a q4 block for a vector of columns: eight words of codes, one in each byte.
GYRE_INLINE Grid read_q4(const std::byte* block, Index width, Index column, int half, Words* codes) {
  constexpr Index kShare = 4 * kVectorBytes + kVectorBytes / 4;  // of the block's bytes, with its grids
  prefetch<kShare>(reinterpret_cast<std::uintptr_t>(block) + kLead +
                   to_size((2 * column / kLanes<float> + half) * kShare));
  const auto* nibbles =
      reinterpret_cast<const std::uint32_t*>(block + kHeaderBytes) + 4 * width * half + column;
  GYRE_UNROLL
  for (Index word = 0; word < 4; ++word) {
    const Words eight = load(nibbles + word * width);
    codes[2 * word] = eight & 0x0F0F'0F0FU;
    codes[2 * word + 1] = (eight >> 4) & 0x0F0F'0F0FU;
  }
  return grid_of(load(reinterpret_cast<const std::uint16_t*>(block) + column) >> 8 * half);
}

/// Turns q4 blocks of a panel into q8 blocks of stride 64.
template <class Word>
void expand_q4(const std::byte* block, Index count, Index width, Word* out) {
  for (; count > 0; --count, block += block_bytes(Format::q4, width), out += kBlock / 4 * kPanelWidth) {
    for (Index column = 0; column < width; column += kLanes<Word>) {
      for (int half = 0; half < 2; ++half) {
        Words codes[8];
        const Grid grid = read_q4(block, width, column, half, codes);
        const Words firsts = grid.first * broadcast(0x0101'0101U);
        GYRE_UNROLL
        for (int i = 0; i < 8; ++i)  // no byte carries into the next
          store(out + (8 * half + i) * kPanelWidth + column, codes[i] * grid.step + firsts);
      }
    }
  }
}

/// Whether the set sums byte products in 16 bits, where all those of a grid's 32 codes fit.
template <class V>
concept AddsPairs = requires(DotSums sums, V words) { add_pairs(sums, words, words); };

/// Turns q4 blocks of a panel into the blocks of CodeTiles.
template <class Word>
void unpack_q4(const std::byte* block, Index count, Index width, Word* out) {
  for (; count > 0; --count, block += block_bytes(Format::q4, width), out += CodeTiles::kBlockWords) {
    for (Index column = 0; column < width; column += kLanes<Word>) {
      Words firsts = broadcast(0U);
      GYRE_UNROLL
      for (int half = 0; half < 2; ++half) {
        Words codes[8];
        const Grid grid = read_q4(block, width, column, half, codes);
        GYRE_UNROLL
        for (int i = 0; i < 8; ++i) store(out + (8 * half + i) * kPanelWidth + column, codes[i]);
        store(out + (CodeTiles::kSteps + half) * kPanelWidth + column, grid.step + (grid.step << 16));
        firsts = firsts + (grid.first << 16 * half);
      }
      store(out + CodeTiles::kFirsts * kPanelWidth + column, firsts);
    }
  }
}

/// A step of these tiles is a whole block.
template <class Sum, int Rows, int Vectors>
GYRE_INLINE void extend_tile(Sum (&sums)[Rows][Vectors], const CodeTiles& /*tiles*/,
                             const std::uint32_t* block, const InputGroup* const* x, Index k) {
  for (int half = 0; half < 2; ++half) {
    Sum pairs[Rows][Vectors] = {};
    GYRE_UNROLL
    for (int i = 0; i < 8; ++i) {
      GYRE_UNROLL
      for (int n = 0; n < Rows * Vectors; ++n) {
        const auto [r, v] = std::pair{n / Vectors, n % Vectors};
        pairs[r][v] = add_pairs(pairs[r][v], load(block + (8 * half + i) * kPanelWidth + v * kLanes<float>),
                                broadcast_word(x[r]->codes + k * kBlock + 32 * half + 4 * i));
      }
    }
    GYRE_UNROLL
    for (int n = 0; n < Rows * Vectors; ++n) {
      const auto [r, v] = std::pair{n / Vectors, n % Vectors};
      sums[r][v] = dot_shorts(sums[r][v], Words(pairs[r][v]),
                              load(block + (CodeTiles::kSteps + half) * kPanelWidth + v * kLanes<float>));
    }
  }
  GYRE_UNROLL
  for (int n = 0; n < Rows * Vectors; ++n) {
    const auto [r, v] = std::pair{n / Vectors, n % Vectors};
    sums[r][v] = dot_shorts(sums[r][v], load(block + CodeTiles::kFirsts * kPanelWidth + v * kLanes<float>),
                            broadcast_word(x[r]->totals + 2 * k));
  }
}

/// `dot_bytes` over eight words of codes.
template <class V>
GYRE_INLINE DotSums dot_codes(DotSums sums, const V* codes, const std::int8_t* x) {
  if constexpr (AddsPairs<V>) {
    DotSums pairs = {};
    GYRE_UNROLL
    for (Index i = 0; i < 8; ++i) pairs = add_pairs(pairs, codes[i], broadcast_word(x + 4 * i));
    return dot_shorts(sums, V(pairs), broadcast(0x0001'0001U));
  } else {
    GYRE_UNROLL
    for (Index i = 0; i < 8; ++i) sums = dot_bytes(sums, codes[i], broadcast_word(x + 4 * i));
    return sums;
  }
}

/// One row by the blocks from `block` on. Sum is DotSums, where those are integers.
template <class Sum>
void multiply_row_q4(const ByteTiles& tiles, const std::byte* block, Index width) {
  constexpr Index kStep = kLanes<float>;
  const InputGroup* x = inputs_of(tiles, 0);
  Sum sums[kPanelWidth / kStep];
  for (Sum& sum : sums) sum = start_dot(x->offset);
  for (Index k = 0; k < 4 * tiles.depth; k += kBlock, block += block_bytes(Format::q4, width)) {
    const std::int32_t totals[2] = {x->totals[k / 32], x->totals[k / 32 + 1]};
    for (Index column = 0; column < width; column += kStep) {
      Sum sum = sums[column / kStep];
      GYRE_UNROLL
      for (int half = 0; half < 2; ++half) {
        Words codes[8];
        const Grid grid = read_q4(block, width, column, half, codes);
        const Sum dots =
            dot_codes(start_dot(kByteBias * totals[half]), codes, x->codes + k + half * kBlock / 2);
        sum += Sum(grid.step) * dots + (Sum(grid.first) - kByteBias) * totals[half];
      }
      sums[column / kStep] = sum;
    }
  }
  for (Index column = 0; column < width; column += kStep) {
    store(tiles.sums + column,
          finish_sums(sums[column / kStep], tiles, x, column, earlier_sums(tiles, tiles.sums) + column));
  }
}

/// As `multiply_tiles`, where the weights are q4 blocks.
template <class Tiles, class V = Words>
GYRE_INLINE void multiply_q4(Tiles tiles, Index rows, Index width, const Prefetch& upcoming) {
  const auto* block = reinterpret_cast<const std::byte*>(tiles.weights);
  if constexpr (std::is_integral_v<Lane<DotSums>>) {
    if (rows == 1) return multiply_row_q4<DotSums>(tiles, block, width);
  }
  const Index blocks = tiles.depth / (kBlock / 4);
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
