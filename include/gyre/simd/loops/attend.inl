// Attention to one page of a cache: scores, their softmax, and the weighted sum of the values.

/// What one query makes of a page.
template <class Scalar>
struct Glance {
  Index first;  // it sees `count` positions from here
  Index count;
  Scalar* weights;  // of those: scores, until they are exponentiated
  Scalar peak;
  Scalar total;
  Scalar scaled_total;  // rounded pages: of the weights times their values' scales
};

/// Folds the values' scales into the weights. Like `round_weights`, it may write up to a vector past them.
template <class Scalar>
GYRE_INLINE void scale_weights(Glance<Scalar>& glance, const Scalar* value_scales) {
  const auto [first, count, weights, peak, total, unset] = glance;
  Vector<Scalar> totals = broadcast(Scalar{0});
  for (Index i = 0; i < count; i += kLanes<Scalar>) {
    const Vector<Scalar> scaled =
        load_up_to(weights + i, count - i) * load_up_to(value_scales + first + i, count - i);
    store(weights + i, scaled);
    totals = totals + scaled;
  }
  glance.scaled_total = sum_of_lanes(totals);
}

/// Rounds the weights so that they sum to kRoundedLength, which keeps their products within 32 bits.
template <class Scalar>
GYRE_INLINE void round_weights(Glance<Scalar> glance, std::int16_t* rounded) {
  const Vector<Scalar> factor = broadcast(kRoundedLength / glance.scaled_total);
  for (Index i = 0; i < glance.count; i += kLanes<Scalar>) {
    store(reinterpret_cast<std::uint16_t*>(rounded) + glance.first + i,
          round_to_words(load(glance.weights + i) * factor));
  }
}

/// A row of scores has room for a whole vector past any position.
inline constexpr Index kScoreStride = kPage + kWidthStep;

/// A few queries, and the positions [first, end) of a page that any of them sees.
template <class Scalar>
struct Meeting {
  Query<Scalar>* queries;
  Index rows;
  HeadPage<Scalar> page;
  Index first;
  Index end;
  Scalar* scores;  // [rows][kScoreStride]
};

template <class Stored, class Scalar>
GYRE_INLINE Upcoming upcoming_for(const Meeting<Scalar>& meeting,
                                  const TileOperands<Stored, Scalar>& operands) {
  return after(operands.weights, operands.depth * operands.weight_stride * Index{sizeof(Stored)},
               meeting.rows);
}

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
        page.template keys<Stored>(at), kPanelWidth, page.key_depth(), scores + at, kScoreStride, true};
    const Upcoming upcoming = upcoming_for(meeting, keys);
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
    const Upcoming upcoming = upcoming_for(meeting, values);
    if constexpr (kRounded)
      multiply_tiles(ShortTiles{values, weights, nullptr}, rows, panel_width(head_dim, at), upcoming);
    else
      multiply_tiles(FloatTiles<Scalar, Scalar>{values, weights, 0}, rows, panel_width(head_dim, at),
                     upcoming);
    for (Index r = 0; r < rows; ++r)
      blend(blends[r], sums[r], (std::min)(kPanelWidth, head_dim - at), queries[r].out + at);
  }
}

/// Each pass goes over all the rows before the next, so that their long chains of latency overlap.
template <bool Rounded, class Scalar>
GYRE_INLINE void attend(const Meeting<Scalar>& meeting, Index first_position) {
  using Weight = std::conditional_t<Rounded, std::int16_t, Scalar>;
  const auto& [queries, rows, page, first, end, scores] = meeting;
  score_keys<Rounded>(meeting);
  Glance<Scalar> glances[kFloatTileRows];
  for (Index r = 0; r < rows; ++r) {
    const Index own_first = std::clamp(queries[r].first - first_position, first, end);
    const Index count = std::clamp(queries[r].end - first_position, own_first, end) - own_first;
    Scalar* seen = scores + r * kScoreStride + own_first;
    glances[r] = {own_first, count, seen, count > 0 ? largest_of(seen, count) : 0, 0, 0};
  }
  for (Index r = 0; r < rows; ++r) {
    Glance<Scalar>& glance = glances[r];
    glance.total = exponentiate(glance.weights, glance.count, glance.peak, queries[r].scale, glance.weights);
  }
  Blend<Scalar> blends[kFloatTileRows];
  for (Index r = 0; r < rows; ++r) {
    blends[r] = take_in(queries[r], glances[r].peak, glances[r].total);
    if (glances[r].count > 0) blends[r].to_mean = 1 / glances[r].total;
  }

  alignas(64) std::int16_t rounded[kFloatTileRows * kScoreStride];
  Weight* all_weights = nullptr;
  if constexpr (Rounded) {
    for (Index r = 0; r < rows; ++r) scale_weights(glances[r], page.value_scales());
    for (Index r = 0; r < rows; ++r) round_weights(glances[r], rounded + r * kScoreStride);
    for (Index r = 0; r < rows; ++r) blends[r].to_mean *= glances[r].scaled_total * (1 / kRoundedLength);
    all_weights = rounded;
  } else {
    all_weights = scores;
  }
  const Weight* weights[kFloatTileRows];
  for (Index r = 0; r < rows; ++r) {
    Weight* row = all_weights + r * kScoreStride;
    std::fill(row + first, row + glances[r].first, Weight{0});
    std::fill(row + glances[r].first + glances[r].count, row + round_up(end, 2), Weight{0});
    weights[r] = row + first;
  }
  blend_values(meeting, weights, blends);
}

template <bool Rounded, class Scalar>
GYRE_INLINE void attend_in_turns(const AttendJob<Scalar>& job) {
  alignas(64) Scalar scores[kFloatTileRows * kScoreStride];
  for (Index done = 0; done < std::ssize(job.queries); done += kFloatTileRows) {
    Query<Scalar>* queries = job.queries.data() + done;
    const Index rows = (std::min)(Index{kFloatTileRows}, std::ssize(job.queries) - done);
    // Even, since a rounded page holds its values in pairs of positions.
    const Index first = (std::max)(queries[0].first - job.first_position, Index{0}) / 2 * 2;
    const Index end = (std::min)(queries[rows - 1].end - job.first_position, kPage);
    if (first < end)
      attend<Rounded>(Meeting<Scalar>{queries, rows, job.page, first, end, scores}, job.first_position);
  }
}

template <class Scalar>
void run(const AttendJob<Scalar>& job) {
  attend_in_turns</*Rounded=*/false>(job);
}

template <class Scalar>
void run(const Lossy<AttendJob<Scalar>>& job) {
  attend_in_turns</*Rounded=*/true>(job);
}
