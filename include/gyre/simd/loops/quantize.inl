// What a product with quantized weights does on the way: rotate and round its inputs, and expand q4 to bytes.

/// The Hadamard transform, unscaled, of Count vectors, each lane on its own.
template <int Count, class V>
GYRE_INLINE void hadamard_across(V* x) {
  GYRE_UNROLL
  for (int distance = 1; distance < Count; distance *= 2) {
    GYRE_UNROLL
    for (int pair = 0; pair < Count / 2; ++pair) {
      const int i = 2 * pair - pair % distance;
      const V first = x[i];
      x[i] = first + x[i + distance];
      x[i + distance] = first - x[i + distance];
    }
  }
}

/// The same of one vector's lanes.
template <class V, int Distance = kLanes<Lane<V>> / 2>
GYRE_INLINE V hadamard_within(V x) {
  const V signs = alternate<Distance, 0>(constant<V>(1), constant<V>(-1), EachLane<V>{});
  x = fma(x, signs, exchange<Distance>(x, EachLane<V>{}));
  if constexpr (Distance > 1)
    return hadamard_within<V, Distance / 2>(x);
  else
    return x;
}

/// Rotates a block, of which `count` numbers exist, into 64. Rotating twice multiplies by 64.
template <class Scalar>
GYRE_INLINE void rotate_block(const Scalar* x, Index count, Vector<Scalar>* rotated) {
  constexpr int kVectors = kBlock / kLanes<Scalar>;
  GYRE_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const Index first = Index{v} * kLanes<Scalar>;
    rotated[v] = hadamard_within(load_up_to(x + first, count - first));
  }
  hadamard_across<kVectors>(rotated);
}

/// Rotates up to 256 inputs into whole blocks, and returns the size that is to map to 127. Where a set sums
/// two byte products in 16 bits, that is the largest of |a|, |b| and |a + b| over neighbours a and b: times
/// two weights of 0 to 255 they then sum to at most 255 * 128, and cannot saturate.
template <class Scalar>
GYRE_INLINE Scalar rotate_group(const Scalar* x, Index count, Vector<Scalar>* rotated) {
  using V = Vector<Scalar>;
  V largest = constant<V>(0);
  for (Index i = 0; i < count; i += kBlock) {
    V block[kBlock / kLanes<Scalar>];
    rotate_block(x + i, count - i, block);
    V block_largest = constant<V>(1e-30);
    GYRE_UNROLL
    for (const V& features : block) {
      *rotated++ = features;
      block_largest = maximum(block_largest, magnitude(features));
      if constexpr (kPairsSaturate)
        block_largest = maximum(block_largest, magnitude(features + exchange<1>(features, EachLane<V>{})));
    }
    largest = maximum(largest, block_largest);
  }
  return largest_lane(largest);
}

template <class Scalar>
void run(const QuantizeJob<Scalar>& job) {
  using V = Vector<Scalar>;
  constexpr Index kStep = kLanes<Scalar>;
  constexpr Index kTogether = 8;  // groups whose passes interleave, to hide the latency of their reductions
  const auto [x, width, groups] = job;
  V rotated[kTogether][kGroup / kStep];
  for (Index start = 0; start < width; start += kTogether * kGroup) {
    const Index count = (std::min)(kTogether, divide_up(width - start, kGroup));
    InputGroup* group = groups + start / kGroup;
    for (Index g = 0, first = start; g < count; ++g, first += kGroup) {
      group[g].scale =
          rotate_group(x + first, (std::min)(kGroup, width - first), rotated[g]) * (Scalar{1} / 127);
    }
    for (Index g = 0, first = start; g < count; ++g, first += kGroup) {
      const V to_code = broadcast(1 / group[g].scale);
      Words total = broadcast(0U);
      V poison = constant<V>(0);  // NaN if an input is not finite; the scale hands that on
      for (Index i = 0; i < (std::min)(kGroup, width - first); i += kBlock) {
        poison = fma(rotated[g][i / kStep], constant<V>(0), poison);
        GYRE_UNROLL
        for (Index v = 0; v < kBlock; v += kStep) {
          const Words codes = round_to_words(rotated[g][(i + v) / kStep] * to_code);
          store(group[g].codes + i + v, codes);
          total = total + codes;
        }
      }
      group[g].scale += poison[0];
      group[g].offset =
          static_cast<std::int32_t>(sum_of_lanes(total) * static_cast<std::uint32_t>(kByteBias - 128));
    }
  }
}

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

/// `dot_bytes` over eight words of codes below 16. A set may have a faster way.
template <class Sums>
GYRE_INLINE Sums dot_codes(Sums sums, const Words* codes, const std::int8_t* x) {
  GYRE_UNROLL
  for (Index i = 0; i < 8; ++i) sums = dot_bytes(sums, codes[i], broadcast_word(x + 4 * i));
  return sums;
}

/// One row does not repay expanding. It meets the codes as they are, from `block` on, and each grid once:
/// the sum of (first + step * code) * input is first * the sum of inputs + step * the sum of code * input.
template <class Tiles>
void multiply_row_q4(const Tiles& tiles, const std::byte* block, Index width) {
  constexpr Index kStep = kLanes<float>;
  const InputGroup* x = inputs_of(tiles, 0);
  DotSums sums[kPanelWidth / kStep];
  for (DotSums& sum : sums) sum = start_dot(x->offset);
  for (Index k = 0; k < 4 * tiles.depth; k += kBlock, block += block_bytes(Format::q4, width)) {
    std::int32_t totals[2] = {};
    GYRE_UNROLL
    for (int half = 0; half < 2; ++half) {
      for (Index i = 0; i < kBlock / 2; ++i) totals[half] += x->codes[k + half * kBlock / 2 + i];
    }
    for (Index column = 0; column < width; column += kStep) {
      DotSums sum = sums[column / kStep];
      GYRE_UNROLL
      for (int half = 0; half < 2; ++half) {
        Words codes[8];
        const Grid grid = read_q4(block, width, column, half, codes);
        const auto dots =
            dot_codes(start_dot(kByteBias * totals[half]), codes, x->codes + k + half * kBlock / 2);
        sum = sum + to_sums(grid.step) * dots +
              (to_sums(grid.first) - start_dot(kByteBias)) * start_dot(totals[half]);
      }
      sums[column / kStep] = sum;
    }
  }
  for (Index column = 0; column < width; column += kStep) {
    store(tiles.sums + column,
          finish_sums(sums[column / kStep], tiles, x, column, earlier_sums(tiles, tiles.sums) + column));
  }
}
