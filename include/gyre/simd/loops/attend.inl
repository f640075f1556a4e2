// Attention to one page of a cache: scores, their softmax, and the weighted sum of the values.

/// One query's softmax over a page.
template <class Scalar>
struct PageSoftmax {
  Index first;  // it sees `count` positions from here
  Index count;
  Scalar* weights;  // of those: scores, until they are exponentiated
  Scalar peak;
  Scalar total;
  Scalar scaled_total;  // rounded pages: of the weights times their values' scales
};

/// Folds the values' scales into the weights. Like `round_weights`, it may write up to a vector past them.
template <class Scalar>
GYRE_INLINE void scale_weights(PageSoftmax<Scalar>& softmax, const Scalar* value_scales) {
  const auto [first, count, weights, peak, total, unset] = softmax;
  Vector<Scalar> totals = broadcast(Scalar{0});
  for (Index i = 0; i < count; i += kLanes<Scalar>) {
    const Vector<Scalar> scaled =
        load_up_to(weights + i, count - i) * load_up_to(value_scales + first + i, count - i);
    store(weights + i, scaled);
    totals = totals + scaled;
  }
  softmax.scaled_total = sum_of_lanes(totals);
}

/// Rounds the weights so that they sum to kRoundedLength, which keeps their products within 32 bits.
template <class Scalar>
GYRE_INLINE void round_weights(PageSoftmax<Scalar> softmax, std::int16_t* rounded) {
  const Vector<Scalar> factor = broadcast(kRoundedLength / softmax.scaled_total);
  for (Index i = 0; i < softmax.count; i += kLanes<Scalar>) {
    store(reinterpret_cast<std::uint16_t*>(rounded) + softmax.first + i,
          round_to_words(load(softmax.weights + i) * factor));
  }
}

/// A row of scores has room for a whole vector past any position.
inline constexpr Index kScoreStride = kPage + kWidthStep;

/// A few queries, and the positions [first, end) of a page that any of them sees.
template <class Scalar>
struct QueryTile {
  Query<Scalar>* queries;
  Index rows;
  HeadPage<Scalar> page;
  Index first;
  Index end;
  Scalar* scores;  // [rows][kScoreStride]
};

template <class Stored, class Scalar>
GYRE_INLINE Prefetch prefetch_for(const QueryTile<Scalar>& tile,
                                  const TileOperands<Stored, Scalar>& operands) {
  return after(operands.weights, operands.depth * operands.weight_stride * Index{sizeof(Stored)}, tile.rows);
}

template <bool Rounded, class Scalar>
GYRE_INLINE void score_keys(const QueryTile<Scalar>& tile) {
  using Stored = std::conditional_t<Rounded, std::uint32_t, Scalar>;
  const auto& [queries, rows, page, first, end, scores] = tile;
  const std::conditional_t<Rounded, std::int16_t, Scalar>* x[kFloatTileRows];
  for (Index r = 0; r < rows; ++r) {
    if constexpr (Rounded)
      x[r] = queries[r].mantissas;
    else
      x[r] = queries[r].features;
  }
  for (Index at = first - first % kPanelWidth; at < end; at += kPanelWidth) {
    const TileOperands<Stored, Scalar> keys{
        page.template keys<Stored>(at), page.panel(), page.key_depth(), scores + at, kScoreStride, true};
    const Prefetch upcoming = prefetch_for(tile, keys);
    if constexpr (Rounded)
      multiply_tiles(ShortTiles{keys, x, page.key_scales() + at}, rows, panel_width(end, at), upcoming);
    else
      multiply_tiles(FloatTiles<Scalar, Scalar>{keys, x, 0}, rows, panel_width(end, at), upcoming);
  }
}

/// A tile multiplies the values that a query does not see by 0, which leaves a NaN or an infinity among them
/// in its sums. If that may have happened, each query sums again over just its own positions.
template <class Scalar>
GYRE_INLINE void keep_out_unseen(const QueryTile<Scalar>& tile, const PageSoftmax<Scalar>* softmaxes,
                                 const TileOperands<Scalar, Scalar>& values, Index width) {
  Vector<Scalar> total = broadcast(Scalar{0});
  for (Index r = 0; r < tile.rows; ++r) {
    if (softmaxes[r].count == tile.end - tile.first) continue;
    for (Index i = 0; i < width; i += kLanes<Scalar>) total = total + load(values.sums + r * kPanelWidth + i);
  }
  if (is_finite(sum_of_lanes(total))) [[likely]]
    return;
  for (Index r = 0; r < tile.rows; ++r) {
    FloatTiles<Scalar, Scalar> own{values, &softmaxes[r].weights, 0};
    own.weights += (softmaxes[r].first - tile.first) * own.weight_stride;
    own.depth = softmaxes[r].count;
    own.sums += r * kPanelWidth;
    if (own.depth > 0) multiply_tiles(own, 1, width, Prefetch{});
  }
}

/// `weights` point at each query's weight for position `first`.
template <class Weight, class Scalar>
GYRE_INLINE void sum_values(const QueryTile<Scalar>& tile, const Weight* const* weights,
                            const PageSoftmax<Scalar>* softmaxes, const Rescaling<Scalar>* rescalings) {
  constexpr bool kRounded = std::is_integral_v<Weight>;
  using Stored = std::conditional_t<kRounded, std::uint32_t, Scalar>;
  const auto& [queries, rows, page, first, end, scores] = tile;
  const Index head_dim = page.head_dim;
  alignas(64) Scalar sums[kFloatTileRows][kPanelWidth];
  for (Index at = 0; at < head_dim; at += kPanelWidth) {
    const TileOperands<Stored, Scalar> values{page.template values<Stored>(first) + at,
                                              page.padded(),
                                              divide_up(end - first, kRounded ? 2 : 1),
                                              sums[0],
                                              kPanelWidth,
                                              true};
    const Prefetch upcoming = prefetch_for(tile, values);
    const Index width = panel_width(head_dim, at);
    if constexpr (kRounded) {
      multiply_tiles(ShortTiles{values, weights, nullptr}, rows, width, upcoming);
    } else {
      multiply_tiles(FloatTiles<Scalar, Scalar>{values, weights, 0}, rows, width, upcoming);
      keep_out_unseen(tile, softmaxes, values, width);
    }
    for (Index r = 0; r < rows; ++r)
      merge_means(rescalings[r], sums[r], (std::min)(kPanelWidth, head_dim - at), queries[r].out + at);
  }
}

/// Each pass goes over all the rows before the next, so that their long chains of latency overlap.
template <bool Rounded, class Scalar>
GYRE_INLINE void attend(const QueryTile<Scalar>& tile, Index first_position, Scalar cap) {
  using Weight = std::conditional_t<Rounded, std::int16_t, Scalar>;
  const auto& [queries, rows, page, first, end, scores] = tile;
  score_keys<Rounded>(tile);
  PageSoftmax<Scalar> softmaxes[kFloatTileRows];
  for (Index r = 0; r < rows; ++r) {
    const Index own_first = std::clamp(queries[r].first - first_position, first, end);
    const Index count = std::clamp(queries[r].end - first_position, own_first, end) - own_first;
    Scalar* seen = scores + r * kScoreStride + own_first;
    if constexpr (Rounded) {
      const Scalar along = dot_product(queries[r].features, page.key_direction(), page.head_dim);
      add_scaled(page.key_shares() + own_first, count, along * queries[r].to_mantissas, seen);
    }
    if (cap > 0) soft_cap(seen, count, cap / queries[r].scale, seen);  // they are scaled later
    if (queries[r].bias != nullptr)
      add_scaled(queries[r].bias + first_position + own_first, count, 1 / queries[r].scale, seen);
    softmaxes[r] = {own_first, count, seen, count > 0 ? largest_of(seen, count) : 0, 0, 0};
  }
  for (Index r = 0; r < rows; ++r) {
    PageSoftmax<Scalar>& softmax = softmaxes[r];
    softmax.total =
        exponentiate(softmax.weights, softmax.count, softmax.peak, queries[r].scale, softmax.weights);
  }
  Rescaling<Scalar> rescalings[kFloatTileRows];
  for (Index r = 0; r < rows; ++r) {
    rescalings[r] = merge_softmax(queries[r], softmaxes[r].peak, softmaxes[r].total);
    if (softmaxes[r].count > 0) rescalings[r].to_mean = 1 / softmaxes[r].total;
  }

  alignas(64) std::int16_t rounded[kFloatTileRows * kScoreStride];
  Weight* all_weights = nullptr;
  if constexpr (Rounded) {
    for (Index r = 0; r < rows; ++r) scale_weights(softmaxes[r], page.value_scales());
    for (Index r = 0; r < rows; ++r) round_weights(softmaxes[r], rounded + r * kScoreStride);
    for (Index r = 0; r < rows; ++r)
      rescalings[r].to_mean *= softmaxes[r].scaled_total * (1 / kRoundedLength);
    all_weights = rounded;
  } else {
    all_weights = scores;
  }
  const Weight* weights[kFloatTileRows];
  for (Index r = 0; r < rows; ++r) {
    Weight* row = all_weights + r * kScoreStride;
    std::fill(row + first, row + softmaxes[r].first, Weight{0});
    std::fill(row + softmaxes[r].first + softmaxes[r].count, row + round_up(end, 2), Weight{0});
    weights[r] = row + first;
  }
  sum_values(tile, weights, softmaxes, rescalings);
}

template <bool Rounded, class Scalar>
GYRE_INLINE void attend_in_tiles(const AttendJob<Scalar>& job) {
  alignas(64) Scalar scores[kFloatTileRows * kScoreStride];
  for (Index done = 0; done < std::ssize(job.queries); done += kFloatTileRows) {
    Query<Scalar>* queries = job.queries.data() + done;
    const Index rows = (std::min)(Index{kFloatTileRows}, std::ssize(job.queries) - done);
    // Even, since a rounded page holds its values in pairs of positions.
    const Index first = (std::max)(queries[0].first - job.first_position, Index{0}) / 2 * 2;
    const Index end = (std::min)(queries[rows - 1].end - job.first_position, kPage);
    if (first < end)
      attend<Rounded>(QueryTile<Scalar>{queries, rows, job.page, first, end, scores}, job.first_position,
                      job.soft_cap);
  }
}

template <class Scalar>
void run(const AttendJob<Scalar>& job) {
  attend_in_tiles</*Rounded=*/false>(job);
}

template <class Scalar>
void run(const Lossy<AttendJob<Scalar>>& job) {
  attend_in_tiles</*Rounded=*/true>(job);
}
