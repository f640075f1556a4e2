// The convolution and the delta rule. A row takes the same steps whether it comes alone or in a prompt.

template <class Scalar>
void run(const ConvolveJob<Scalar>& job) {
  const auto [inputs, weights, bias, taps, channels, out] = job;
  for (Index i = 0; i < channels; i += kLanes<Scalar>) {
    const Index left = channels - i;
    Vector<Scalar> sum = load_up_to(bias + i, left);
    for (Index tap = 0; tap < taps; ++tap)
      sum = fma(load_up_to(inputs[tap] + i, left), load_up_to(weights + tap * channels + i, left), sum);
    store_up_to(out + i, sum, left);
  }
}

/// The new state is decay * S + k' * delta, so q times it is decay * q S + (q . k) * delta. That lets one
/// pass over S serve both k and q, with twice as many sums in flight.
template <class Scalar>
void run(const DeltaRuleJob<Scalar>& job) {
  using V = Vector<Scalar>;
  constexpr Index kVectors = kDeltaColumns<Scalar> / kLanes<Scalar>;
  const auto [state, key_dim, columns, rows, stride, q, k, v, decays, betas, out, out_stride] = job;
  for (Index row = 0; row < rows; ++row) {
    const Scalar* query = q + row * stride;
    const Scalar* key = k + row * stride;
    V by_key[kVectors];
    V by_query[kVectors];
    GYRE_UNROLL
    for (Index n = 0; n < kVectors; ++n) by_key[n] = by_query[n] = constant<V>(0);
    for (Index i = 0; i < key_dim; ++i) {
      GYRE_UNROLL
      for (Index n = 0; n < kVectors; ++n) {
        const V held = load(state + (i * kVectors + n) * kLanes<Scalar>);
        by_key[n] = fma(held, broadcast(key[i]), by_key[n]);
        by_query[n] = fma(held, broadcast(query[i]), by_query[n]);
      }
    }

    const V decay = broadcast(decays[row * stride]);
    const V overlap = broadcast(dot_product(query, key, key_dim));
    V delta[kVectors];
    GYRE_UNROLL
    for (Index n = 0; n < kVectors; ++n) {
      const Index first = (std::min)(n * kLanes<Scalar>, columns);
      const V value = load_up_to(v + row * stride + first, columns - first);
      delta[n] = fma(by_key[n], constant<V>(0) - decay, value) * broadcast(betas[row * stride]);
      store_up_to(out + row * out_stride + first, fma(delta[n], overlap, by_query[n] * decay),
                  columns - first);
    }

    for (Index i = 0; i < key_dim; ++i) {
      const V feature = broadcast(key[i]);
      GYRE_UNROLL
      for (Index n = 0; n < kVectors; ++n) {
        Scalar* held = state + (i * kVectors + n) * kLanes<Scalar>;
        store(held, fma(delta[n], feature, load(held) * decay));
      }
    }
  }
}
