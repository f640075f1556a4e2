// What follows from the primitives: ragged ends, bfloat16, and moves across lanes.

template <class Scalar>
using Vector = decltype(broadcast(Scalar{}));

template <class V>
using Lane = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

template <class Scalar>
inline constexpr int kLanes = kVectorBytes / sizeof(Scalar);

template <class V>
using EachLane = std::make_integer_sequence<int, kLanes<Lane<V>>>;

template <class V>
GYRE_INLINE V constant(double value) {
  return broadcast(static_cast<Lane<V>>(value));
}

GYRE_INLINE Floats magnitude(Floats x) { return as_floats(as_words(x) & 0x7FFF'FFFFU); }

GYRE_INLINE Floats load(const Eigen::bfloat16* from) {
  return as_floats(load(reinterpret_cast<const std::uint16_t*>(from)) << 16);
}

/// Truncates: for values that bfloat16 holds exactly.
GYRE_INLINE void store(Eigen::bfloat16* to, Floats x) {
  store(reinterpret_cast<std::uint16_t*>(to), as_words(x) >> 16);
}

GYRE_INLINE Floats truncate_to_bfloat16(Floats x) { return as_floats(as_words(x) & 0xFFFF'0000U); }

/// To nearest, and ties to even. What is not finite stays so.
GYRE_INLINE Floats round_to_bfloat16(Floats x) {
  const Words bits = as_words(x);
  const Words raised = bits + broadcast(0x7FFFU) + (bits >> 16 & 1U);
  return truncate_to_bfloat16(
      as_floats(select_less(bits & 0x7FFF'FFFFU, broadcast(0x7F80'0000U), raised, bits)));
}

/// The first or the second of the two bfloat16 in each word.
GYRE_INLINE Floats half_of_pairs(Words pairs, int half) {
  return half == 0 ? as_floats(pairs << 16) : truncate_to_bfloat16(as_floats(pairs));
}

template <class Stored>
Vector<Wide<Stored>> load_first(const Stored* from, Index count) {
  Stored lanes[kLanes<Wide<Stored>>];
  std::memset(static_cast<void*>(lanes), 0, sizeof(lanes));
  std::memcpy(static_cast<void*>(lanes), from, to_size(count) * sizeof(Stored));
  return load(static_cast<const Stored*>(lanes));
}

template <class Stored, class V>
void store_first(Stored* to, V x, Index count) {
  Stored lanes[kLanes<Lane<V>>];
  store(lanes, x);
  std::memcpy(static_cast<void*>(to), lanes, to_size(count) * sizeof(Stored));
}

/// Touches no more than `left` numbers; the lanes beyond them are zero.
template <class Stored>
GYRE_INLINE Vector<Wide<Stored>> load_up_to(const Stored* from, Index left) {
  if (left >= kLanes<Wide<Stored>>) [[likely]]
    return load(from);
  return load_first(from, left > 0 ? left : 0);
}

template <class Stored, class V>
GYRE_INLINE void store_up_to(Stored* to, V x, Index left) {
  if (left >= kLanes<Lane<V>>) [[likely]]
    return store(to, x);
  store_first(to, x, left);
}

/// x in the first `count` lanes, `fill` in the rest.
template <class V>
GYRE_INLINE V keep_first(V x, Index count, V fill) {
  static constexpr Lane<V> kIndex[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return select_less(load(kIndex), broadcast(static_cast<Lane<V>>(count)), x, fill);
}

/// Lane i gets lane i xor Distance.
template <int Distance, class V, int... I>
GYRE_INLINE V exchange(V x, std::integer_sequence<int, I...> /*lanes*/) {
  return shuffle<(I ^ Distance)...>(x, x);
}

/// Runs of Distance lanes, from a and b in turn: their even runs if Odd is 0, else their odd ones.
template <int Distance, int Odd, class V, int... I>
GYRE_INLINE V alternate(V a, V b, std::integer_sequence<int, I...> /*lanes*/) {
  return shuffle<((I & ~Distance) + Odd * Distance + ((I & Distance) != 0 ? int{sizeof...(I)} : 0))...>(a, b);
}

template <class V, int Distance = kLanes<Lane<V>> / 2>
GYRE_INLINE Lane<V> sum_of_lanes(V x) {
  if constexpr (Distance == 0)
    return x[0];
  else
    return sum_of_lanes<V, Distance / 2>(x + exchange<Distance>(x, EachLane<V>{}));
}

template <class V, int Distance = kLanes<Lane<V>> / 2>
GYRE_INLINE Lane<V> largest_lane(V x) {
  if constexpr (Distance == 0)
    return x[0];
  else
    return largest_lane<V, Distance / 2>(maximum(x, exchange<Distance>(x, EachLane<V>{})));
}

/// Transposes a square of as many vectors as each has lanes.
template <class V, int Distance = kLanes<Lane<V>> / 2>
GYRE_INLINE void transpose(V* square) {
  GYRE_UNROLL
  for (int i = 0; i < kLanes<Lane<V>>; ++i) {
    if ((i & Distance) != 0) continue;
    const V upper = square[i];
    square[i] = alternate<Distance, 0>(upper, square[i + Distance], EachLane<V>{});
    square[i + Distance] = alternate<Distance, 1>(upper, square[i + Distance], EachLane<V>{});
  }
  if constexpr (Distance > 1) transpose<V, Distance / 2>(square);
}
