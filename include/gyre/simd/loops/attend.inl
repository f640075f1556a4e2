// Attention to one page of a cache. Each page gets a softmax of its own, which is then blended into the
// query's running mean; pages lie at fixed positions, so chunking changes no bit.

/// How a page's sums of weighted values enter a query's mean: mean = keep * mean + add * sums.
template <class Scalar>
struct Blend {
  Scalar keep = 1;
  Scalar add = 0;
};

template <class Scalar>
GYRE_INLINE Blend<Scalar> take_in(Query<Scalar>& query, Exponentials<Scalar> page) {
  if (query.total == 0) query.peak = page.peak;
  const bool higher = page.peak > query.peak;
  const Scalar gap = std::abs(page.peak - query.peak) * query.scale;
  const Scalar decay = exp2(broadcast(-gap * std::numbers::log2e_v<Scalar>))[0];
  const Scalar earlier = higher ? query.total * decay : query.total;
  const Scalar weight = higher ? 1 : decay;
  query.peak = higher ? page.peak : query.peak;
  query.total = earlier + weight * page.total;
  const Scalar inverse = 1 / query.total;
  return {earlier * inverse, weight * inverse};
}

/// Folds the values' scales into softmax weights and rounds those so that they sum to a head's length, which
/// keeps their products within 32 bits. Returns the scale of the result. Writes whole vectors.
template <class Scalar>
GYRE_INLINE Scalar round_weights(const Scalar* weights, const Scalar* value_scales, Index count,
                                 std::int16_t* rounded) {
  using V = Vector<Scalar>;
  V scaled[kPage / kLanes<Scalar>];
  V totals = constant<V>(0);
  const Index vectors = divide_up(count, kLanes<Scalar>);
  for (Index v = 0; v < vectors; ++v) {
    const Index i = v * kLanes<Scalar>;
    scaled[v] = load_up_to(weights + i, count - i) * load_up_to(value_scales + i, count - i);
    totals = totals + scaled[v];
  }
  const Scalar total = sum_of_lanes(totals);
  const V factor = broadcast(kRoundedLength / total);
  for (Index v = 0; v < vectors; ++v) {
    store(reinterpret_cast<std::uint16_t*>(rounded) + v * kLanes<Scalar>,
          to_words(nearest(scaled[v] * factor)));
  }
  return total * (1 / kRoundedLength);
}

/// A few queries, and the positions [first, end) of a page that any of them sees.
template <class Scalar>
struct Meeting {
  Query<Scalar>* queries;
  Index rows;
  HeadPage<Scalar> page;
  Index first;
  Index end;
  Scalar* scores;  // [rows][kPage]
};

template <bool Rounded, class Scalar>
GYRE_INLINE void score_keys(const Meeting<Scalar>& meeting) {
  using Stored = std::conditional_t<Rounded, std::uint32_t, Scalar>;
  const auto& [queries, rows, page, first, end, scores] = meeting;
  const std::conditional_t<Rounded, std::int16_t, Scalar>* x[kFloatTileRows];
  for (Index r = 0; r < rows; ++r) {
    if constexpr (Rounded)
      x[r] = queries[r].mantissas;
    else
      x[r] = queries[r].features;
  }
  for (Index at = first - first % kPanelWidth; at < end; at += kPanelWidth) {
    const TileOperands<Stored, Scalar> keys{
        page.template keys<Stored>(at), kPanelWidth, page.key_depth(), scores + at, kPage, true};
    const Upcoming upcoming = after(keys.weights, keys.depth * kPanelWidth * Index{sizeof(Stored)}, rows);
    if constexpr (Rounded)
      multiply_tiles(ShortTiles{keys, x, page.key_scales() + at}, rows, panel_width(end, at), upcoming);
    else
      multiply_tiles(FloatTiles<Scalar, Scalar>{keys, x, 0}, rows, panel_width(end, at), upcoming);
  }
}

/// `weights` point at each query's weight for position `first`.
template <class Weight, class Scalar>
GYRE_INLINE void blend_values(const Meeting<Scalar>& meeting, const Weight* const* weights,
                              const Blend<Scalar>* blends) {
  using V = Vector<Scalar>;
  constexpr bool kRounded = std::is_integral_v<Weight>;
  using Stored = std::conditional_t<kRounded, std::uint32_t, Scalar>;
  const auto& [queries, rows, page, first, end, scores] = meeting;
  const Index head_dim = page.head_dim;
  alignas(64) Scalar sums[kFloatTileRows][kPanelWidth];
  for (Index at = 0; at < head_dim; at += kPanelWidth) {
    const TileOperands<Stored, Scalar> values{page.template values<Stored>(first) + at,
                                              page.padded(),
                                              divide_up(end - first, kRounded ? 2 : 1),
                                              sums[0],
                                              kPanelWidth,
                                              true};
    const Upcoming upcoming =
        after(values.weights, values.depth * page.padded() * Index{sizeof(Stored)}, rows);
    if constexpr (kRounded)
      multiply_tiles(ShortTiles{values, weights, nullptr}, rows, panel_width(head_dim, at), upcoming);
    else
      multiply_tiles(FloatTiles<Scalar, Scalar>{values, weights, 0}, rows, panel_width(head_dim, at),
                     upcoming);
    for (Index r = 0; r < rows; ++r) {
      const auto [keep, add] = blends[r];
      Scalar* out = queries[r].out;
      for (Index i = at; i < (std::min)(at + kPanelWidth, head_dim) && queries[r].total != 0;
           i += kLanes<Scalar>) {
        const V mean = keep == 0 ? constant<V>(0) : load_up_to(out + i, head_dim - i) * broadcast(keep);
        store_up_to(out + i, fma(load(sums[r] + i - at), broadcast(add), mean), head_dim - i);
      }
    }
  }
}

template <class Scalar, bool Rounded>
void run(const AttendJob<Scalar, Rounded>& job) {
  using Weight = std::conditional_t<Rounded, std::int16_t, Scalar>;
  alignas(64) Scalar scores[kFloatTileRows * kPage];
  alignas(64) std::int16_t rounded[kFloatTileRows][kPage + 32];
  for (Index done = 0; done < std::ssize(job.queries); done += kFloatTileRows) {
    Query<Scalar>* queries = job.queries.data() + done;
    const Index rows = (std::min)(Index{kFloatTileRows}, std::ssize(job.queries) - done);
    const Index first =
        (std::max)(queries[0].first - job.first_position, Index{0}) / 2 * 2;  // values pair up
    const Index end = (std::min)(queries[rows - 1].end - job.first_position, kPage);
    if (first >= end) continue;
    const Meeting<Scalar> meeting{queries, rows, job.page, first, end, scores};
    score_keys<Rounded>(meeting);

    Blend<Scalar> blends[kFloatTileRows];
    const Weight* weights[kFloatTileRows];
    for (Index r = 0; r < rows; ++r) {
      const Index own_first = std::clamp(queries[r].first - job.first_position, first, end);
      const Index count = std::clamp(queries[r].end - job.first_position, own_first, end) - own_first;
      Scalar* seen = scores + r * kPage + own_first;
      if (count > 0) blends[r] = take_in(queries[r], exponentiate(seen, count, queries[r].scale, seen));
      Weight* row = nullptr;
      if constexpr (Rounded) {
        row = rounded[r];
        if (count > 0)
          blends[r].add *= round_weights(seen, job.page.value_scales() + own_first, count, row + own_first);
      } else {
        row = scores + r * kPage;
      }
      std::fill(row + first, row + own_first, Weight{0});
      std::fill(row + own_first + count, row + round_up(end, 2), Weight{0});
      weights[r] = row + first;
    }
    blend_values(meeting, weights, blends);
  }
}
