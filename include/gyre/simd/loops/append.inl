// Writes a token's keys and values to a page, and rounds queries to meet a rounded page.

/// A rounded head has this Euclidean length, so that a product of two stays within 32 bits.
inline constexpr float kRoundedLength = 32000;

template <class Scalar>
GYRE_INLINE Scalar rounding_scale(const Scalar* head, Index head_dim) {
  return std::sqrt(sum_of_squares(head, head_dim) + Scalar{1e-36F}) / kRoundedLength;
}

template <class Scalar>
GYRE_INLINE Words mantissas(const Scalar* x, Index left, Scalar scale) {
  return round_to_words(load_up_to(x, left) * broadcast(1 / scale));
}

template <class Scalar>
void run(const Lossy<RoundQueriesJob<Scalar>>& job) {
  for (Query<Scalar>& query : job.queries) {
    const Scalar scale = rounding_scale(query.features, job.head_dim);
    for (Index i = 0; i < round_up(job.head_dim, kWidthStep); i += kLanes<Scalar>) {
      store(reinterpret_cast<std::uint16_t*>(query.mantissas + i),
            mantissas(query.features + i, job.head_dim - i, scale));
    }
    query.scale *= scale;
  }
}

template <class Scalar>
void append_rounded(HeadPage<Scalar> page, Index position, const Scalar* key, const Scalar* value) {
  constexpr Index kStep = kLanes<Scalar>;
  const Scalar key_scale = page.key_scales()[position] = rounding_scale(key, page.head_dim);
  const Scalar value_scale = page.value_scales()[position] = rounding_scale(value, page.head_dim);
  auto* keys = page.template keys<std::uint32_t>(position);
  auto* values = page.template values<std::uint32_t>(position);
  for (Index i = 0; i < page.padded(); i += kStep) {
    std::uint16_t lanes[kStep];
    store(lanes, mantissas(key + i, page.head_dim - i, key_scale));
    GYRE_UNROLL
    for (Index n = 0; n < kStep; n += 2)
      std::memcpy(keys + (i + n) / 2 * page.panel(), lanes + n, sizeof(*keys));
    const Words own = mantissas(value + i, page.head_dim - i, value_scale);
    store(values + i, position % 2 == 0 ? own & 0xFFFFU : (load(values + i) & 0xFFFFU) + (own << 16));
  }
}

template <class Scalar>
void run(const Lossy<AppendJob<Scalar>>& job) {
  const auto [page, position, count, keys, key_stride, values, value_stride] = job;
  for (Index n = 0; n < count; ++n)
    append_rounded(page, position + n, keys + n * key_stride, values + n * value_stride);
}

template <class Scalar>
void run(const AppendJob<Scalar>& job) {
  const auto [page, position, count, keys, key_stride, values, value_stride] = job;
  Scalar* columns = page.template keys<Scalar>(position);
  if (count == 1) {
    for (Index i = 0; i < page.head_dim; ++i) columns[i * page.panel()] = keys[i];
  } else {
    copy_transposed(keys, key_stride, page.head_dim, count, columns, page.panel(), count);
  }
  for (Index n = 0; n < count; ++n) {
    Scalar* row = page.template values<Scalar>(position + n);
    for (Index i = 0; i < page.padded(); i += kLanes<Scalar>)
      store(row + i, load_up_to(values + n * value_stride + i, page.head_dim - i));
  }
}
