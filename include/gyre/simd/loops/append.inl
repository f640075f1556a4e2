// Writes a token's keys and values to a page, and rounds queries to meet a rounded page.

/// A rounded head has this Euclidean length, so that a product of two stays within 32 bits.
inline constexpr float kRoundedLength = 32000;

template <class Scalar>
GYRE_INLINE Scalar rounding_scale(Scalar squared_length) {
  return std::sqrt(squared_length + Scalar{1e-36F}) / kRoundedLength;
}

template <class Scalar>
GYRE_INLINE Words mantissas(const Scalar* x, Index left, Scalar scale) {
  return round_to_words(load_up_to(x, left) * broadcast(1 / scale));
}

template <class Scalar>
void run(const Lossy<RoundQueriesJob<Scalar>>& job) {
  for (Query<Scalar>& query : job.queries) {
    const Scalar scale = rounding_scale(sum_of_squares(query.features, job.head_dim));
    for (Index i = 0; i < round_up(job.head_dim, kWidthStep); i += kLanes<Scalar>) {
      store(reinterpret_cast<std::uint16_t*>(query.mantissas + i),
            mantissas(query.features + i, job.head_dim - i, scale));
    }
    query.scale *= scale;
    query.to_mantissas = 1 / scale;
  }
}

/// Up to a vector of a key's features from `i` on, less its share of the page's direction.
template <class Scalar>
GYRE_INLINE Vector<Scalar> rest_of_key(const HeadPage<Scalar>& page, const Scalar* key, Scalar share,
                                       Index i) {
  const Index left = page.head_dim - i;
  return fma(load_up_to(page.key_direction() + i, left), broadcast(-share), load_up_to(key + i, left));
}

template <class Scalar>
void append_rounded(HeadPage<Scalar> page, Index position, const Scalar* key, const Scalar* value) {
  constexpr Index kStep = kLanes<Scalar>;
  const Scalar share = page.key_shares()[position] = dot_product(key, page.key_direction(), page.head_dim);
  Vector<Scalar> squares = broadcast(Scalar{0});
  for (Index i = 0; i < page.head_dim; i += kStep) {
    const Vector<Scalar> rest = rest_of_key(page, key, share, i);
    squares = fma(rest, rest, squares);
  }
  const Scalar key_scale = page.key_scales()[position] = rounding_scale(sum_of_lanes(squares));
  const Scalar value_scale = page.value_scales()[position] =
      rounding_scale(sum_of_squares(value, page.head_dim));
  auto* keys = page.template keys<std::uint32_t>(position);
  auto* values = page.template values<std::uint32_t>(position);
  for (Index i = 0; i < page.padded(); i += kStep) {
    std::uint16_t lanes[kStep];
    store(lanes, round_to_words(rest_of_key(page, key, share, i) * broadcast(1 / key_scale)));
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
