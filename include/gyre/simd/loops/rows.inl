// The loops that take one token at a time. Each may write over its input.

template <class Scalar>
GYRE_INLINE Scalar sum_of_squares(const Scalar* x, Index count) {
  Vector<Scalar> squares = broadcast(Scalar{0});
  for (Index i = 0; i < count; i += kLanes<Scalar>) {
    const Vector<Scalar> features = load_up_to(x + i, count - i);
    squares = fma(features, features, squares);
  }
  return sum_of_lanes(squares);
}

template <class Scalar>
GYRE_INLINE Scalar sum_of(const Scalar* x, Index count) {
  Vector<Scalar> totals = broadcast(Scalar{0});
  for (Index i = 0; i < count; i += kLanes<Scalar>) totals = totals + load_up_to(x + i, count - i);
  return sum_of_lanes(totals);
}

template <class Scalar>
GYRE_INLINE void scale_all(const Scalar* x, Index count, Scalar scale, Scalar* out) {
  for (Index i = 0; i < count; i += kLanes<Scalar>)
    store_up_to(out + i, load_up_to(x + i, count - i) * broadcast(scale), count - i);
}

template <class Scalar>
GYRE_NOINLINE void add_scaled(const Scalar* x, Index count, Scalar scale, Scalar* sums) {
  for (Index i = 0; i < count; i += kLanes<Scalar>) {
    const Index left = count - i;
    store_up_to(sums + i, fma(load_up_to(x + i, left), broadcast(scale), load_up_to(sums + i, left)), left);
  }
}

template <class Scalar>
GYRE_INLINE Scalar dot_product(const Scalar* a, const Scalar* b, Index count) {
  Vector<Scalar> sums = broadcast(Scalar{0});
  for (Index i = 0; i < count; i += kLanes<Scalar>)
    sums = fma(load_up_to(a + i, count - i), load_up_to(b + i, count - i), sums);
  return sum_of_lanes(sums);
}

template <class Scalar>
void run(const NormJob<Scalar>& job) {
  const auto [x, gain, width, epsilon, out] = job;
  const Vector<Scalar> scale =
      broadcast(1 / std::sqrt(sum_of_squares(x, width) / static_cast<Scalar>(width) + epsilon));
  for (Index i = 0; i < width; i += kLanes<Scalar>) {
    store_up_to(out + i, load_up_to(x + i, width - i) * scale * load_up_to(gain + i, width - i), width - i);
  }
}

template <class Scalar>
void run(const LayerNormJob<Scalar>& job) {
  using V = Vector<Scalar>;
  const auto [x, gain, bias, width, epsilon, out] = job;
  const V mean = broadcast(sum_of(x, width) / static_cast<Scalar>(width));
  for (Index i = 0; i < width; i += kLanes<Scalar>)
    store_up_to(out + i, load_up_to(x + i, width - i) - mean, width - i);
  const V scale = broadcast(1 / std::sqrt(sum_of_squares(out, width) / static_cast<Scalar>(width) + epsilon));
  for (Index i = 0; i < width; i += kLanes<Scalar>) {
    const Index left = width - i;
    store_up_to(
        out + i,
        fma(load_up_to(out + i, left) * scale, load_up_to(gain + i, left), load_up_to(bias + i, left)), left);
  }
}

template <class Scalar>
void run(const ActivateJob<Scalar>& job) {
  const auto [x, width, activation, out, factor] = job;
  constexpr Index kPiece = 256;
  alignas(64) Scalar piece[kPiece];  // has room for whole vectors, as `out` may not
  for (Index first = 0; first < width; first += kPiece) {
    const Index count = (std::min)(kPiece, width - first);
    for (Index i = 0; i < count; i += kLanes<Scalar>) store(piece + i, load_up_to(x + first + i, count - i));
    activate_all(activation, piece, count);
    for (Index i = 0; i < count; i += kLanes<Scalar>) {
      const Vector<Scalar> activated = load(piece + i);
      store_up_to(out + first + i,
                  factor != nullptr ? activated * load_up_to(factor + first + i, count - i) : activated,
                  count - i);
    }
  }
}

template <class From, class To>
void run(const ConvertJob<From, To>& job) {
  const auto [x, count, out] = job;
  for (Index i = 0; i < count; i += kLanes<float>)
    store_up_to(out + i, load_up_to(x + i, count - i), count - i);
}

template <class Scalar>
void run(const SoftCapJob<Scalar>& job) {
  soft_cap(job.x, job.width, job.cap, job.out);
}

template <class Scalar>
void run(const SoftmaxJob<Scalar>& job) {
  const auto [x, width, out] = job;
  scale_all(out, width, 1 / exponentiate(x, width, largest_of(x, width), Scalar{1}, out), out);
}

template <class Scalar>
void run(const MixJob<Scalar>& job) {
  const auto [x, stride, width, rows, weights, count, out, out_row] = job;
  Scalar* row = out.data + out_row * out.stride;
  for (Index i = 0; i < width; i += kLanes<Scalar>) {
    Vector<Scalar> sum = out.accumulate ? load_up_to(row + i, width - i) : broadcast(Scalar{0});
    for (Index n = 0; n < count; ++n) {
      sum = fma(load_up_to(x + rows[n] * stride + i, width - i), broadcast(weights[n] * out.scale), sum);
    }
    store_up_to(row + i, sum, width - i);
  }
}

template <class Scalar>
void run(const RopeJob<Scalar>& job) {
  using V = Vector<Scalar>;
  const auto [x, heads, head_dim, width, halves, frequencies, position, magnitude, out] = job;
  if (width < head_dim && out != x) std::copy_n(x, heads * head_dim, out);
  const Index count = halves ? width / 2 : width;
  for (Index i = 0; i < count; i += kLanes<Scalar>) {
    const Index left = count - i;
    const Turn<V> turn = turn_by(load_up_to(frequencies + i, left) * broadcast(position));
    const V cos = turn.cos * broadcast(magnitude);
    const V sin = turn.sin * broadcast(magnitude);
    for (Index at = i; at < heads * head_dim; at += head_dim) {
      const V first = load_up_to(x + at, left);
      if (halves) {
        const V second = load_up_to(x + at + count, left);
        store_up_to(out + at, fma(second, constant<V>(0) - sin, first * cos), left);
        store_up_to(out + at + count, fma(first, sin, second * cos), left);
      } else {
        store_up_to(out + at, fma(exchange<1>(first, EachLane<V>{}), sin, first * cos), left);
      }
    }
  }
}
