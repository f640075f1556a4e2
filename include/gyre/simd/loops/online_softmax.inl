// The online softmax: each page of a cache gets a softmax of its own, whose mean is then merged into the
// query's running mean. Pages lie at fixed positions and are merged in order, so neither chunking nor threads
// change a bit.

/// mean = keep * mean + add * (to_mean * the page's sums)
template <class Scalar>
struct Rescaling {
  Scalar keep = 1;
  Scalar add = 0;
  Scalar to_mean = 1;
};

/// Adds a page's softmax to the query's. A total of 0 stands for no positions.
template <class Scalar>
GYRE_NOINLINE Rescaling<Scalar> merge_softmax(Query<Scalar>& query, Scalar peak, Scalar total) {
  if (total == 0) return {};
  if (query.total == 0) {
    query.peak = peak;
    query.total = total;
    return {0, 1};
  }
  const bool higher = peak > query.peak;
  const Scalar gap = std::abs(peak - query.peak) * query.scale;
  // In vectors, for their explicit fma: a compiler might fuse scalars in one caller and not in another.
  using V = Vector<Scalar>;
  const V decay = exp2(broadcast(-gap * std::numbers::log2e_v<Scalar>));
  const V upper = broadcast(higher ? total : query.total);
  const V lower = broadcast(higher ? query.total : total);
  const V sum = fma(lower, decay, upper);
  const Scalar inverse = 1 / sum[0];
  const Scalar upper_share = upper[0] * inverse;
  const Scalar lower_share = lower[0] * decay[0] * inverse;
  query.peak = higher ? peak : query.peak;
  query.total = sum[0];
  return higher ? Rescaling<Scalar>{lower_share, upper_share} : Rescaling<Scalar>{upper_share, lower_share};
}

template <class Scalar>
GYRE_NOINLINE void merge_means(Rescaling<Scalar> shares, const Scalar* sums, Index count, Scalar* mean) {
  using V = Vector<Scalar>;
  if (shares.keep == 1 && shares.add == 0) return;
  for (Index i = 0; i < count; i += kLanes<Scalar>) {
    const V kept =
        shares.keep == 0 ? constant<V>(0) : load_up_to(mean + i, count - i) * broadcast(shares.keep);
    store_up_to(mean + i,
                fma(load_up_to(sums + i, count - i) * broadcast(shares.to_mean), broadcast(shares.add), kept),
                count - i);
  }
}

template <class Scalar>
void run(const MergeJob<Scalar>& job) {
  const Query<Scalar>* later = job.later;
  for (Query<Scalar>& query : job.queries) {
    merge_means(merge_softmax(query, later->peak, later->total), later->out, job.head_dim, query.out);
    ++later;
  }
}
