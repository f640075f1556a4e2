// Six-bit codes meet the tiles as the bytes of q8 that they stand for: four times the code.

/// Writes four words of such bytes as three. The last word fills the two free bits of the others' bytes.
template <class V>
GYRE_INLINE void fold_q6(const V* bytes, std::uint32_t* out, Index stride) {
  GYRE_UNROLL
  for (int i = 0; i < 3; ++i) store(out + i * stride, bytes[i] + (bytes[3] >> (6 - 2 * i) & 0x0303'0303U));
}

/// Turns q6 blocks of a panel into q8 blocks of stride 64.
template <class Word>
void expand_q6(const std::byte* block, Index count, Index width, Word* out) {
  const auto* words = reinterpret_cast<const Word*>(block);
  for (Index left = count * kBlock; left > 0; left -= 16, words += 3 * width, out += 4 * kPanelWidth) {
    for (Index column = 0; column < width; column += kLanes<Word>) {
      Words last = broadcast(0U);
      GYRE_UNROLL
      for (int i = 0; i < 3; ++i) {
        const Words folded = load(words + i * width + column);
        store(out + i * kPanelWidth + column, folded & 0xFCFC'FCFCU);
        last = (last + (folded & 0x0303'0303U)) << 2;
      }
      store(out + 3 * kPanelWidth + column, last);
    }
  }
}

/// As `multiply_tiles`, where the weights are q6 blocks.
template <class Tiles>
GYRE_INLINE void multiply_q6(Tiles tiles, Index rows, Index width, const Prefetch& upcoming) {
  alignas(64) std::uint32_t words[kGroup / 4 * kPanelWidth];
  expand_q6(reinterpret_cast<const std::byte*>(tiles.weights), tiles.depth / (kBlock / 4), width, words);
  tiles.weights = words;
  tiles.weight_stride = kPanelWidth;
  multiply_tiles(tiles, rows, width, upcoming);
}
