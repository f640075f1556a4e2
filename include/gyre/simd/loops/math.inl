// exp, sine and cosine, the activations and softmax, lane by lane.

/// The sum of coefficients[i] * x^(i / Step), over every Step-th i from First.
template <std::size_t First = 0, std::size_t Step = 1, class V, std::size_t Terms>
GYRE_INLINE V polynomial(V x, const std::array<Lane<V>, Terms>& coefficients) {
  if constexpr (First + Step >= Terms)
    return broadcast(coefficients[First]);
  else
    return fma(polynomial<First + Step, Step>(x, coefficients), x, broadcast(coefficients[First]));
}

/// 2^-kExponentLimit is negligible, yet far enough from the denormals, which are slow, for a product too.
template <class V>
inline constexpr double kExponentLimit = sizeof(Lane<V>) == 4 ? 100 : 900;

/// 2^x, for x up to kExponentLimit.
template <class V>
GYRE_INLINE V exp2(V x) {
  constexpr std::size_t kTerms = sizeof(Lane<V>) == 4 ? 7 : 13;
  static constexpr auto kSeries = exp_series<Lane<V>, kTerms>(std::numbers::ln2);
  x = maximum(x, constant<V>(-kExponentLimit<V>));
  const V whole = nearest(x);
  return scale_by_power_of_two(polynomial(x - whole, kSeries), whole);
}

template <class V>
struct Turn {
  V cos;
  V sin;
};

template <class V>
GYRE_INLINE Turn<V> turn_by(V angle) {
  // 2 pi in pieces of so few bits that their multiples are exact.
  constexpr double kPieces[] = {25.0 / 4, 17.0 / 512, -19.0 / (1 << 20), 3.01991598195675286767e-7};
  constexpr std::size_t kTerms = sizeof(Lane<V>) == 4 ? 14 : 22;
  static constexpr auto kSeries = exp_series<Lane<V>, kTerms>(0.5);
  const V turns = nearest(angle * constant<V>(0.5 * std::numbers::inv_pi));
  GYRE_UNROLL
  for (const double piece : kPieces) angle = fma(turns, constant<V>(-piece), angle);
  // The even and odd terms of exp(i angle / 2), then the double-angle formulas.
  const V minus_square = constant<V>(0) - angle * angle;
  const V half_cos = polynomial<0, 2>(minus_square, kSeries);
  const V half_sin = polynomial<1, 2>(minus_square, kSeries) * angle;
  return {fma(half_sin * constant<V>(-2), half_sin, constant<V>(1)), half_sin * half_cos * constant<V>(2)};
}

/// 1 + exp(-z), which stops growing at 2^kExponentLimit.
template <class V>
GYRE_INLINE V inverse_sigmoid(V z) {
  return constant<V>(1) +
         exp2(minimum(z * constant<V>(-std::numbers::log2e), constant<V>(kExponentLimit<V>)));
}

/// x * sigmoid(z), for z of x's sign and no smaller.
template <class V>
GYRE_INLINE V times_sigmoid(V x, V z) {
  // The denominator stops growing, so x must too, or a very negative x would not give about 0.
  return maximum(x, constant<V>(-kExponentLimit<V>)) / inverse_sigmoid(z);
}

/// The z of gelu_tanh, x * sigmoid(z), with its cubic term taken `times` times.
template <class V>
GYRE_INLINE V gelu_tanh_cubic(V x, double times = 1) {
  constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * fma(x * x, constant<V>(times * 0.044715 * kSlope), constant<V>(kSlope));
}

template <class V>
struct NormalTails {
  V size;   // |x|, but no more than 11
  V bell;   // exp(-size^2 / 2)
  V tails;  // 2 Phi(-size)
};

/// For floats, by formula 7.1.26 of Abramowitz and Stegun, whose erf is within 1.5e-7.
template <class V>
GYRE_INLINE NormalTails<V> normal_tails(V x) {
  static constexpr std::array<float, 5> kSeries{0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F,
                                                1.061405429F};
  const V size = minimum(magnitude(x), constant<V>(11));
  const V t = constant<V>(1) / fma(size, constant<V>(0.3275911 / std::numbers::sqrt2), constant<V>(1));
  const V bell = exp2(size * size * constant<V>(-std::numbers::log2e / 2));
  return {size, bell, t * polynomial(t, kSeries) * bell};
}

/// x * Phi(x)
template <class V>
GYRE_INLINE V gelu(V x) {
  if constexpr (std::is_same_v<Lane<V>, double>) {
    double lanes[kLanes<double>];
    store(lanes, x);
    for (double& lane : lanes) lane *= 0.5 * std::erfc(lane * (-std::numbers::sqrt2 / 2));
    return load(static_cast<const double*>(lanes));
  } else {
    const NormalTails<V> normal = normal_tails(x);
    return fma(normal.size * constant<V>(-0.5), normal.tails, maximum(x, constant<V>(0)));
  }
}

template <Activation Kind, class V>
GYRE_INLINE V activate(V x) {
  if constexpr (Kind == Activation::silu) {
    return times_sigmoid(x, x);
  } else if constexpr (Kind == Activation::gelu) {
    return gelu(x);
  } else if constexpr (Kind == Activation::gelu_tanh) {
    return times_sigmoid(x, gelu_tanh_cubic(x));
  } else if constexpr (Kind == Activation::relu) {
    return maximum(x, constant<V>(0));
  } else if constexpr (Kind == Activation::sigmoid) {
    return constant<V>(1) / inverse_sigmoid(x);
  } else if constexpr (Kind == Activation::tanh) {
    return constant<V>(2) / inverse_sigmoid(x + x) - constant<V>(1);
  } else {
    return x;
  }
}

template <Activation Kind, class Scalar>
void activate_all(Scalar* x, Index count) {
  for (Index i = 0; i < count; i += kLanes<Scalar>) store(x + i, activate<Kind>(load(x + i)));
}

/// In place, on whole vectors.
template <class Scalar>
void activate_all(Activation kind, Scalar* x, Index count) {
  if (kind == Activation::silu) activate_all<Activation::silu>(x, count);
  if (kind == Activation::gelu) activate_all<Activation::gelu>(x, count);
  if (kind == Activation::gelu_tanh) activate_all<Activation::gelu_tanh>(x, count);
  if (kind == Activation::relu) activate_all<Activation::relu>(x, count);
  if (kind == Activation::sigmoid) activate_all<Activation::sigmoid>(x, count);
  if (kind == Activation::tanh) activate_all<Activation::tanh>(x, count);
}

/// out = cap * tanh(x / cap), where tanh(z) is 2 sigmoid(2 z) - 1.
template <class Scalar>
GYRE_NOINLINE void soft_cap(const Scalar* x, Index count, Scalar cap, Scalar* out) {
  for (Index i = 0; i < count; i += kLanes<Scalar>) {
    const Vector<Scalar> inverse = inverse_sigmoid(load_up_to(x + i, count - i) * broadcast(2 / cap));
    store_up_to(out + i, broadcast(2 * cap) / inverse - broadcast(cap), count - i);
  }
}

template <class Scalar>
GYRE_NOINLINE Scalar largest_of(const Scalar* x, Index count) {
  const Index whole = count - count % kLanes<Scalar>;
  Vector<Scalar> peaks = broadcast(x[0]);
  if (whole < count) peaks = keep_first(load_first(x + whole, count - whole), count - whole, peaks);
  for (Index i = 0; i < whole; i += kLanes<Scalar>) peaks = maximum(peaks, load(x + i));
  return largest_lane(peaks);
}

/// Softmax but for its division: out = exp(scale * (x - peak)), with a positive scale. Returns their sum.
template <class Scalar>
GYRE_NOINLINE Scalar exponentiate(const Scalar* x, Index count, Scalar peak, Scalar scale, Scalar* out) {
  using V = Vector<Scalar>;
  const V rate = broadcast(scale * std::numbers::log2e_v<Scalar>);
  V totals = constant<V>(0);
  for (Index i = 0; i < count; i += kLanes<Scalar>) {
    V weights = exp2((load_up_to(x + i, count - i) - broadcast(peak)) * rate);
    if (count - i < kLanes<Scalar>) [[unlikely]]
      weights = keep_first(weights, count - i, constant<V>(0));
    store_up_to(out + i, weights, count - i);
    totals = totals + weights;
  }
  return sum_of_lanes(totals);
}
