// Writes to a page of the cache, and attends to one. Each page gets a softmax of its own, which is then
// blended into the query's running mean; pages lie at fixed positions, so chunking changes no bit.

template <class Stored, class Scalar>
void remember(const RememberJob<Scalar>& job) {
  using V = Vector<Scalar>;
  const auto [key, value, head_dim, format, key_column, value_row, largest] = job;
  V magnitudes = broadcast(*largest);
  for (Index i = 0; i < round_up(head_dim, kWidthStep); i += kLanes<Scalar>) {
    const V keys = load_up_to(key + i, head_dim - i);
    const V values = load_up_to(value + i, head_dim - i);
    magnitudes = maximum(magnitudes, maximum(magnitude(keys), magnitude(values)));
    store(reinterpret_cast<Stored*>(value_row) + i, values);
    Stored lanes[kLanes<Scalar>];
    store(lanes, keys);
    for (Index n = 0; n < (std::min)(Index{kLanes<Scalar>}, head_dim - i); ++n) {
      reinterpret_cast<Stored*>(key_column)[(i + n) * kPanelWidth] = lanes[n];
    }
  }
  *largest = largest_lane(magnitudes);
}

template <class Scalar>
void run(const RememberJob<Scalar>& job) {
  if constexpr (std::is_same_v<Scalar, float>) {
    if (job.format == Format::f16) return remember<Eigen::half>(job);
  }
  remember<Scalar>(job);
}

/// How a page's sums of weighted values enter a query's mean: mean = keep * mean + add * sums.
template <class Scalar>
struct Blend {
  Scalar keep = 1;
  Scalar add = 0;
};

template <class Scalar>
GYRE_INLINE Blend<Scalar> take_in(Query<Scalar>& query, Exponentials<Scalar> page, Scalar scale) {
  if (query.total == 0) query.peak = page.peak;
  const bool higher = page.peak > query.peak;
  const Scalar decay =
      exp2(broadcast(-std::abs(page.peak - query.peak) * scale * std::numbers::log2e_v<Scalar>))[0];
  const Scalar earlier = higher ? query.total * decay : query.total;
  const Scalar weight = higher ? 1 : decay;
  query.peak = higher ? page.peak : query.peak;
  query.total = earlier + weight * page.total;
  const Scalar inverse = 1 / query.total;
  return {earlier * inverse, weight * inverse};
}

template <class Stored, class Scalar>
void attend_tile(const AttendJob<Scalar>& job, Query<Scalar>* queries, Index rows) {
  using V = Vector<Scalar>;
  const Index head_dim = job.head_dim;
  const Index value_stride = round_up(head_dim, kWidthStep);
  const auto* keys = reinterpret_cast<const Stored*>(job.keys);
  const auto* values = reinterpret_cast<const Stored*>(job.values);
  const Index first = (std::max)(queries[0].first - job.first_position, Index{0});
  const Index end = (std::min)(queries[rows - 1].end - job.first_position, kPage);
  if (first >= end) return;

  alignas(64) Scalar scores[kFloatTileRows][kPage];
  const Scalar* x[kFloatTileRows];
  for (Index r = 0; r < rows; ++r) x[r] = queries[r].features;
  for (Index at = first - first % kPanelWidth; at < end; at += kPanelWidth) {
    const Stored* panel = keys + at * head_dim;
    multiply_tiles(
        FloatTiles<Scalar, Stored>{x, 0, panel, kPanelWidth, head_dim, scores[0] + at, kPage, true}, rows,
        panel_width(end, at), after(panel, head_dim * kPanelWidth * Index{sizeof(Stored)}));
  }

  Blend<Scalar> blends[kFloatTileRows];
  for (Index r = 0; r < rows; ++r) {
    const Index own_first = std::clamp(queries[r].first - job.first_position, first, end);
    const Index own_end = std::clamp(queries[r].end - job.first_position, first, end);
    Scalar* seen = scores[r] + own_first;
    if (own_first < own_end) {
      blends[r] = take_in(queries[r], exponentiate(seen, own_end - own_first, job.scale, seen), job.scale);
    }
    std::fill(scores[r] + first, seen, Scalar{0});
    std::fill(scores[r] + own_end, scores[r] + end, Scalar{0});
    x[r] = scores[r];
  }

  alignas(64) Scalar sums[kFloatTileRows][kPanelWidth];
  for (Index at = 0; at < head_dim; at += kPanelWidth) {
    const Stored* strip = values + first * value_stride + at;
    const Upcoming upcoming{reinterpret_cast<std::uintptr_t>(strip) + 8192,
                            (end - first) * value_stride * Index{sizeof(Stored)}};
    multiply_tiles(
        FloatTiles<Scalar, Stored>{x, first, strip, value_stride, end - first, sums[0], kPanelWidth, true},
        rows, panel_width(head_dim, at), upcoming);
    for (Index r = 0; r < rows; ++r) {
      const auto [keep, add] = blends[r];
      for (Index i = at; add != 0 && i < (std::min)(at + kPanelWidth, head_dim); i += kLanes<Scalar>) {
        const V mean =
            keep == 0 ? constant<V>(0) : load_up_to(queries[r].out + i, head_dim - i) * broadcast(keep);
        store_up_to(queries[r].out + i, fma(load(sums[r] + i - at), broadcast(add), mean), head_dim - i);
      }
    }
  }
}

template <class Scalar>
void run(const AttendJob<Scalar>& job) {
  for (Index first = 0; first < std::ssize(job.queries); first += kFloatTileRows) {
    const Index rows = (std::min)(Index{kFloatTileRows}, std::ssize(job.queries) - first);
    if constexpr (std::is_same_v<Scalar, float>) {
      if (job.format == Format::f16) {
        attend_tile<Eigen::half>(job, job.queries.data() + first, rows);
        continue;
      }
    }
    attend_tile<Scalar>(job, job.queries.data() + first, rows);
  }
}
