// Six-bit codes meet the tiles as the bytes of q8 that they stand for: four times the code.

/// Writes four words of such bytes as three. The last word fills the two free bits of the others' bytes.
template <class V>
GYRE_INLINE void fold_q6(const V* bytes, std::uint32_t* out, Index stride) {
  GYRE_UNROLL
  for (int i = 0; i < 3; ++i) store(out + i * stride, bytes[i] + (bytes[3] >> (6 - 2 * i) & 0x0303'0303U));
}

template <class V>
GYRE_INLINE void unfold_q6(const std::uint32_t* words, Index stride, V* bytes) {
  bytes[3] = broadcast(0U);
  GYRE_UNROLL
  for (int i = 0; i < 3; ++i) {
    const V folded = load(words + i * stride);
    bytes[i] = folded & 0xFCFC'FCFCU;
    bytes[3] = (bytes[3] + (folded & 0x0303'0303U)) << 2;
  }
}

template <class Sum, int Rows, int Vectors>
GYRE_INLINE void extend_tile(Sum (&sums)[Rows][Vectors], const SixBitTiles& tiles, const std::uint32_t* words,
                             const InputGroup* const* x, Index k, Lookahead& ahead) {
  GYRE_UNROLL
  for (int i = 0; i < SixBitTiles::kPrefetchesInStep; ++i) ahead.step<Vectors * kVectorBytes>();
  GYRE_UNROLL
  for (int v = 0; v < Vectors; ++v) {
    Words bytes[4];
    unfold_q6(words + v * kLanes<float>, tiles.weight_stride / 3, bytes);
    GYRE_UNROLL
    for (int n = 0; n < 4 * Rows; ++n)
      sums[n / 4][v] = extend_sums(sums[n / 4][v], bytes[n % 4], x[n / 4], 4 * k + n % 4);
  }
}

/// Turns q6 blocks of a panel into q8 blocks of stride 64.
template <class Word>
void expand_q6(const std::byte* block, Index count, Index width, Word* out) {
  const auto* words = reinterpret_cast<const Word*>(block);
  for (Index left = count * kBlock; left > 0; left -= 16, words += 3 * width, out += 4 * kPanelWidth) {
    for (Index column = 0; column < width; column += kLanes<Word>) {
      Words bytes[4];
      unfold_q6(words + column, width, bytes);
      GYRE_UNROLL
      for (int i = 0; i < 4; ++i) store(out + i * kPanelWidth + column, bytes[i]);
    }
  }
}

/// As `multiply_tiles`, where the weights are q6 blocks.
template <class Tiles>
GYRE_INLINE void multiply_q6(Tiles tiles, Index rows, Index width, const Prefetch& upcoming) {
  if (rows <= SixBitTiles::kMostRows) {
    tiles.weight_stride = 3 * width;
    tiles.depth /= 4;
    return multiply_tiles(SixBitTiles{tiles}, rows, width, upcoming);
  }
  alignas(64) std::uint32_t words[kGroup / 4 * kPanelWidth];
  expand_q6(reinterpret_cast<const std::byte*>(tiles.weights), tiles.depth / (kBlock / 4), width, words);
  tiles.weights = words;
  tiles.weight_stride = kPanelWidth;
  multiply_tiles(tiles, rows, width, upcoming);
}
