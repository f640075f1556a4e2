// Rotates and rounds the inputs of a product with quantized weights.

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

/// The same of a block. Doing it twice multiplies by 64.
template <class V>
GYRE_INLINE void hadamard(V* block) {
  constexpr int kVectors = kBlock / kLanes<Lane<V>>;
  GYRE_UNROLL
  for (int v = 0; v < kVectors; ++v) block[v] = hadamard_within(block[v]);
  hadamard_across<kVectors>(block);
}

/// Conditions and rotates the block of inputs from `first` on. Those past the end are 0.
template <class Scalar>
GYRE_INLINE void rotate_block(const QuantizeJob<Scalar>& job, Index first, Vector<Scalar>* block) {
  GYRE_UNROLL
  for (Index i = 0; i < kBlock; i += kLanes<Scalar>) {
    const Index left = job.width - first - i;
    Vector<Scalar> x = load_up_to(job.x + first + i, left);
    if (job.conditioning != nullptr) {
      x = (x - load_up_to(job.conditioning->means.data() + first + i, left)) *
          load_up_to(job.conditioning->scales.data() + first + i, left);
    }
    block[i / kLanes<Scalar>] = x * load(kSigns.data() + i);
  }
  hadamard(block);
}

/// Rotates up to 256 inputs into whole blocks, and returns the size that is to map to 127. Where a set sums
/// two byte products in 16 bits, that is the largest of |a|, |b| and |a + b| over neighbours a and b: times
/// two weights of 0 to 255 they then sum to at most 255 * 128, and cannot saturate.
template <class Scalar>
GYRE_INLINE Scalar rotate_group(const QuantizeJob<Scalar>& job, Index first, Vector<Scalar>* rotated) {
  using V = Vector<Scalar>;
  V largest = constant<V>(0);
  for (Index i = first; i < (std::min)(first + kGroup, job.width); i += kBlock) {
    V block[kBlock / kLanes<Scalar>];
    rotate_block(job, i, block);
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
void run(const Lossy<QuantizeJob<Scalar>>& job) {
  using V = Vector<Scalar>;
  constexpr Index kStep = kLanes<Scalar>;
  constexpr Index kTogether = 8;  // groups whose passes interleave, to hide the latency of their reductions
  const auto [x, width, conditioning, groups] = job;
  if (conditioning != nullptr && !conditioning->common_row.empty())
    groups->common = dot_product(x, conditioning->common_row.data(), width);
  V rotated[kTogether][kGroup / kStep];
  for (Index start = 0; start < width; start += kTogether * kGroup) {
    const Index count = (std::min)(kTogether, divide_up(width - start, kGroup));
    InputGroup* group = groups + start / kGroup;
    for (Index g = 0; g < count; ++g)
      group[g].scale = rotate_group(job, start + g * kGroup, rotated[g]) * (Scalar{1} / 127);
    for (Index g = 0, first = start; g < count; ++g, first += kGroup) {
      const V to_code = broadcast(1 / group[g].scale);
      std::int32_t total = 0;
      V poison = constant<V>(0);  // NaN if an input is not finite; the scale hands that on
      for (Index i = 0; i < round_up((std::min)(kGroup, width - first), kBlock); i += kBlock / 2) {
        poison = fma(rotated[g][i / kStep], constant<V>(0), poison);
        Words totals = broadcast(0U);
        GYRE_UNROLL
        for (Index v = 0; v < kBlock / 2; v += kStep) {
          const Words codes = round_to_words(rotated[g][(i + v) / kStep] * to_code);
          store(group[g].codes + i + v, codes);
          totals = totals + codes;
        }
        total += group[g].totals[i / (kBlock / 2)] = static_cast<std::int16_t>(sum_of_lanes(totals));
      }
      group[g].scale += poison[0];
      group[g].offset = total * (kByteBias - 128);
    }
  }
}
