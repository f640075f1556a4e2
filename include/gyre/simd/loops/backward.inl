// The loops of the backward passes.

/// The derivative of x * sigmoid(z), where `stretch` is x times the derivative of z.
template <class V>
GYRE_INLINE V slope_of_times_sigmoid(V z, V stretch) {
  const V sigmoid = constant<V>(1) / inverse_sigmoid(z);
  return fma(sigmoid * (constant<V>(1) - sigmoid), stretch, sigmoid);
}

/// Phi(x) + x * phi(x)
template <class V>
GYRE_INLINE V slope_of_gelu(V x) {
  constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  if constexpr (std::is_same_v<Lane<V>, double>) {
    double lanes[kLanes<double>];
    store(lanes, x);
    for (double& z : lanes)
      z = 0.5 * std::erfc(z * (-std::numbers::sqrt2 / 2)) + z * kPeak * std::exp(-z * z / 2);
    return load(static_cast<const double*>(lanes));
  } else {
    const NormalTails<V> normal = normal_tails(x);
    const V at_minus_size =
        fma(normal.size * constant<V>(-kPeak), normal.bell, normal.tails * constant<V>(0.5));
    return select_less(x, constant<V>(0), at_minus_size, constant<V>(1) - at_minus_size);
  }
}

template <Activation Kind, class V>
GYRE_INLINE V slope_of(V x) {
  if constexpr (Kind == Activation::silu) {
    return slope_of_times_sigmoid(x, x);
  } else if constexpr (Kind == Activation::gelu) {
    return slope_of_gelu(x);
  } else if constexpr (Kind == Activation::gelu_tanh) {
    return slope_of_times_sigmoid(gelu_tanh_cubic(x), gelu_tanh_cubic(x, 3));
  } else if constexpr (Kind == Activation::relu) {
    return select_less(constant<V>(0), x, constant<V>(1), constant<V>(0));
  } else if constexpr (Kind == Activation::sigmoid) {
    return activate<Kind>(x) * (constant<V>(1) - activate<Kind>(x));
  } else if constexpr (Kind == Activation::tanh) {
    return constant<V>(1) - activate<Kind>(x) * activate<Kind>(x);
  } else {
    return constant<V>(1);
  }
}

template <Activation Kind, class Scalar>
void activate_backward(const ActivateBackwardJob<Scalar>& job) {
  using V = Vector<Scalar>;
  const auto [x, factor, width, activation, gradient, result] = job;
  for (Index i = 0; i < width; i += kLanes<Scalar>) {
    const Index left = width - i;
    const V z = load_up_to(x + i, left);
    const V dy = load_up_to(gradient + i, left);
    const V times = factor != nullptr ? load_up_to(factor + i, left) : constant<V>(1);
    const V activated = activate<Kind>(z);
    store_up_to(gradient + i, dy * times * slope_of<Kind>(z), left);
    if (factor != nullptr) store_up_to(factor + i, dy * activated, left);
    if (result != nullptr) store_up_to(result + i, activated * times, left);
  }
}

template <class Scalar>
void run(const ActivateBackwardJob<Scalar>& job) {
  if (job.activation == Activation::identity) activate_backward<Activation::identity>(job);
  if (job.activation == Activation::silu) activate_backward<Activation::silu>(job);
  if (job.activation == Activation::gelu) activate_backward<Activation::gelu>(job);
  if (job.activation == Activation::gelu_tanh) activate_backward<Activation::gelu_tanh>(job);
  if (job.activation == Activation::relu) activate_backward<Activation::relu>(job);
  if (job.activation == Activation::sigmoid) activate_backward<Activation::sigmoid>(job);
  if (job.activation == Activation::tanh) activate_backward<Activation::tanh>(job);
}

template <class Scalar>
void run(const NormBackwardJob<Scalar>& job) {
  using V = Vector<Scalar>;
  const auto [x, gain, width, epsilon, centred, gradient, gain_gradient] = job;
  const Scalar share = 1 / static_cast<Scalar>(width);
  const V mean = broadcast(centred ? sum_of(x, width) * share : 0);
  V squares = constant<V>(0);
  V products = constant<V>(0);
  V totals = constant<V>(0);
  for (Index i = 0; i < width; i += kLanes<Scalar>) {
    const Index left = width - i;
    V deviation = load_up_to(x + i, left) - mean;
    if (left < kLanes<Scalar>) deviation = keep_first(deviation, left, constant<V>(0));
    const V scaled = load_up_to(gradient + i, left) * load_up_to(gain + i, left);
    squares = fma(deviation, deviation, squares);
    products = fma(scaled, deviation, products);
    totals = totals + scaled;
  }
  const Scalar scale = 1 / std::sqrt(sum_of_lanes(squares) * share + epsilon);
  const V along = broadcast(-sum_of_lanes(products) * share * scale);
  const V level = broadcast(centred ? -sum_of_lanes(totals) * share : 0);
  for (Index i = 0; i < width; i += kLanes<Scalar>) {
    const Index left = width - i;
    const V normed = (load_up_to(x + i, left) - mean) * broadcast(scale);
    const V dy = load_up_to(gradient + i, left);
    store_up_to(gain_gradient + i, fma(dy, normed, load_up_to(gain_gradient + i, left)), left);
    store_up_to(gradient + i,
                fma(dy, load_up_to(gain + i, left), fma(normed, along, level)) * broadcast(scale), left);
  }
}

template <class Scalar>
void run(const SoftmaxBackwardJob<Scalar>& job) {
  const auto [probabilities, width, gradient] = job;
  const Vector<Scalar> mean = broadcast(dot_product(probabilities, gradient, width));
  for (Index i = 0; i < width; i += kLanes<Scalar>) {
    const Index left = width - i;
    store_up_to(gradient + i, (load_up_to(gradient + i, left) - mean) * load_up_to(probabilities + i, left),
                left);
  }
}

template <class Scalar>
void run(const SoftCapBackwardJob<Scalar>& job) {
  const auto [y, width, cap, gradient] = job;
  for (Index i = 0; i < width; i += kLanes<Scalar>) {
    const Vector<Scalar> share = load_up_to(y + i, width - i) * broadcast(1 / cap);
    store_up_to(gradient + i, load_up_to(gradient + i, width - i) * (broadcast(Scalar{1}) - share * share),
                width - i);
  }
}

template <class Scalar>
void run(const MixBackwardJob<Scalar>& job) {
  *job.weight_gradient += dot_product(job.dy, job.x, job.width);
  scale_all(job.dy, job.width, job.weight, job.x);
}

template <class Scalar>
void run(const CrossEntropyJob<Scalar>& job) {
  const auto [logits, width, target, weight, loss] = job;
  const Scalar peak = largest_of(logits, width);
  const Scalar gap = peak - logits[target];
  const Scalar total = exponentiate(logits, width, peak, Scalar{1}, logits);
  *loss = std::log(static_cast<double>(total)) + static_cast<double>(gap);
  scale_all(logits, width, weight / total, logits);
  logits[target] -= weight;
}

template <class Scalar>
void run(const DirectProductJob<Scalar>& job) {
  const RowPointers<Scalar> x(
      {reinterpret_cast<const std::byte*>(job.x), job.x_stride * Index{sizeof(Scalar)}}, job.rows);
  for (Index k = 0; k < job.depth; k += kChunkDepth<Scalar>) {
    const Index depth = (std::min)(kChunkDepth<Scalar>, job.depth - k);
    for (Index o = 0; o < job.width; o += kPanelWidth) {
      const FloatTiles<Scalar, Scalar> tiles{{job.weights + k * job.weight_stride + o, job.weight_stride,
                                              depth, job.sums + o, job.sum_stride, k == 0 && !job.accumulate},
                                             x.rows,
                                             k};
      multiply_tiles(tiles, job.rows, (std::min)(kPanelWidth, job.width - o),
                     after(tiles.weights, 0, job.rows));
    }
  }
}
