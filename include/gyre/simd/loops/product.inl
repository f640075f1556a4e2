// A product of some rows with some panels: sum into the stack, then add bias, activate and write.
// Inputs go by in chunks whose weights stay in the first-level cache while every row meets them.

/// What to prefetch while the rows meet a chunk of weights: the next chunk or, if several bands meet the
/// panel, this band's part of the same chunk in the next panel. During a panel's first chunk, the output too.
template <class Scalar>
GYRE_INLINE Prefetch prefetch_for(const Sums<Scalar>& sums, const WeightView& weights, const void* chunk,
                                  Index bytes, bool first_chunk) {
  const bool unpacked = (weights.format == Format::q6 && sums.rows > SixBitTiles::kMostRows) ||
                        (weights.format == Format::q4 && sums.rows > NibbleTiles::kMostRows);
  Prefetch upcoming = after(chunk, bytes, unpacked ? kBandRows<Scalar> : sums.rows);
  if (sums.bands > 1) {
    const Index lead =
        panel_bytes(weights.format, weights.inputs, sums.width) + bytes * sums.band / sums.bands;
    upcoming = {reinterpret_cast<std::uintptr_t>(chunk) + to_size(lead), bytes / sums.bands};
  }
  upcoming.out = first_chunk ? reinterpret_cast<std::uintptr_t>(sums.out) : 0;
  upcoming.out_stride = sums.out_stride * Index{sizeof(Scalar)};
  return upcoming;
}

template <class Stored, class Scalar>
void sum_panel(const Scalar* const* x, const WeightView& weights, const Sums<Scalar>& sums) {
  const Index width = sums.panel_width();
  const auto* panel = reinterpret_cast<const Stored*>(weights.panel_at(0, sums.first_output));
  for (Index k = 0; k < weights.inputs; k += kChunkDepth<Scalar>) {
    const Index depth = (std::min)(kChunkDepth<Scalar>, weights.inputs - k);
    const Stored* chunk = panel + k * width;
    const Prefetch upcoming =
        prefetch_for(sums, weights, chunk, depth * width * Index{sizeof(Stored)}, k == 0);
    if constexpr (std::is_same_v<Stored, Eigen::bfloat16>) {
      const auto* pairs = reinterpret_cast<const std::uint32_t*>(chunk);
      const PairTiles tiles{{{pairs, width, divide_up(depth, 2), sums.data, width, k == 0}, x, k}, depth};
      multiply_chunk(tiles, weights, sums, upcoming);
    } else {
      const FloatTiles<Stored, Scalar> tiles{{chunk, width, depth, sums.data, width, k == 0}, x, k};
      multiply_chunk(tiles, weights, sums, upcoming);
    }
  }
}

template <class Scalar>
void sum_products(const ProductJob<Scalar>& /*job*/, const Operand& x, const WeightView& weights,
                  const Sums<Scalar>& sums) {
  const RowPointers<Scalar> pointers(x, sums.rows);
  visit_stored<Scalar>(weights.format, [&]<class Stored>(Stored /*type*/) {
    sum_panel<Stored>(pointers.rows, weights, sums);
  });
}

template <class Scalar>
void sum_products(const TermProductJob<Scalar>& /*job*/, const Operand& x, const WeightView& weights,
                  const Sums<Scalar>& sums) {
  const Index terms = x.form == InputForm::three_terms ? 3 : 1;
  const Index most = terms == 3 ? 128 : 192;  // inputs, whose terms and weights share the first-level cache
  const Index width = sums.panel_width();
  const auto* panel = reinterpret_cast<const std::uint32_t*>(weights.panel_at(0, sums.first_output));
  for (Index k = 0; k < weights.inputs; k += most) {
    const Index depth = round_up((std::min)(most, weights.inputs - k), kPairBlock);
    const TermTiles tiles{{panel + k / 2 * width, width, depth / 2, sums.data, width, k == 0},
                          x.rows_of<Eigen::bfloat16>(k * terms),
                          terms};
    multiply_chunk(tiles, weights, sums,
                   prefetch_for(sums, weights, tiles.weights, 2 * depth * width, k == 0));
  }
}

/// Adds to each row of the sums its part of `numbers`, one for each of the `outputs`.
template <class Scalar>
GYRE_INLINE void add_to_rows(const Scalar* numbers, Index outputs, const Sums<Scalar>& sums) {
  for (Index o = 0; o < sums.width; o += kLanes<Scalar>) {
    const Index output = sums.first_output + o;
    const Vector<Scalar> added = load_up_to(numbers + output, outputs - output);
    for (Scalar* sum = sums.data + o; sum < sums.data + sums.rows * sums.width; sum += sums.width)
      store(sum, load(sum) + added);
  }
}

/// Adds what the conditioning keeps out of the codes.
template <class Scalar>
void add_conditioning(const Conditioning& conditioning, Rows<InputGroup> x, Index outputs,
                      const Sums<Scalar>& sums) {
  if (!conditioning.offsets.empty()) add_to_rows(conditioning.offsets.data(), outputs, sums);
  if (conditioning.shares.empty()) return;
  for (Index o = 0; o < sums.width; o += kLanes<Scalar>) {
    const Index output = sums.first_output + o;
    const Vector<Scalar> shares = load_up_to(conditioning.shares.data() + output, outputs - output);
    for (Index row = 0; row < sums.rows; ++row) {
      Scalar* sum = sums.data + row * sums.width + o;
      store(sum, fma(shares, broadcast(x[row]->common), load(sum)));
    }
  }
}

template <class Scalar>
void sum_products(const Lossy<ProductJob<Scalar>>& /*job*/, const Operand& x, const WeightView& weights,
                  const Sums<Scalar>& sums) {
  const Index width = sums.panel_width();
  const std::byte* group = weights.panel_at(0, sums.first_output);
  if (weights.conditioning != nullptr)
    prefetch_part(weights.conditioning->offsets, sums.first_output, sums.width);
  for (Index k = 0; k < weights.inputs; k += kGroup) {
    const Index depth = round_up((std::min)(kGroup, weights.inputs - k), kBlock);
    const Index bytes = panel_bytes(weights.format, depth, width);
    const std::byte* blocks = group + kHeaderBytes;
    const ByteTiles tiles{
        {reinterpret_cast<const std::uint32_t*>(blocks), width, depth / 4, sums.data, width, k == 0},
        x.rows_of<InputGroup>(k / kGroup),
        reinterpret_cast<const Eigen::bfloat16*>(group)};
    const Prefetch upcoming = prefetch_for(sums, weights, group, bytes, k == 0);
    if (weights.format == Format::q4)
      multiply_q4(tiles, sums.rows, width, upcoming);
    else if (weights.format == Format::q6)
      multiply_q6(tiles, sums.rows, width, upcoming);
    else
      multiply_chunk(tiles, weights, sums, upcoming);
    group += bytes;
  }
  if (weights.conditioning != nullptr)
    add_conditioning(*weights.conditioning, x.rows_of<InputGroup>(), weights.outputs, sums);
}

template <class Job, class Scalar>
void sum_affine(const Job& job, const Operand& x, const Affine<Scalar>& affine, const Sums<Scalar>& sums) {
  sum_products(job, x, affine.weights, sums);
  if (affine.bias != nullptr) add_to_rows(affine.bias, affine.weights.outputs, sums);
}

/// Writes the first `count` columns of the sums, times `factors` if there are any.
template <class Scalar>
GYRE_INLINE void write_sums(Sums<Scalar> sums, const Scalar* factors, Index count, Destination<Scalar> out,
                            Index first_row) {
  using V = Vector<Scalar>;
  const V scale = broadcast(out.scale);
  for (Index r = 0; r < sums.rows; ++r) {
    Scalar* row = out.data + (first_row + r) * out.stride + sums.first_output;
    for (Index o = 0; o < count; o += kLanes<Scalar>) {
      V result = load(sums.data + r * sums.width + o);
      if (factors != nullptr) result = result * load(factors + r * sums.width + o);
      result = out.accumulate ? fma(result, scale, load_up_to(row + o, count - o)) : result * scale;
      store_up_to(row + o, result, count - o);
    }
  }
}

/// How many outputs from `first` on a job sums together. That is one panel, unless its rows are few.
template <class Scalar>
GYRE_INLINE Index outputs_at_once(const ProductJob<Scalar>& job, Index first, Index streams) {
  const auto& [source, linear, gate, activation, out, operand] = *job.product;
  const Layout layout = linear.weights.layout;
  const Index left = job.end_output - first;
  // A matrix with contiguous outputs is read along its rows, as many panels at once as fit in the sums.
  if (layout == Layout::outputs_contiguous)
    return (std::min)(kBandRows<Scalar> / job.rows * kPanelWidth, left);
  const Index panels = left / kPanelWidth;
  // Codes of fewer than 8 bits go one panel at a time.
  const bool narrow_codes = linear.weights.format > Format::q8 || gate.weights.format > Format::q8;
  if (layout != Layout::panels || narrow_codes || job.rows > 1 || panels < 2)
    return (std::min)(kPanelWidth, left);
  return divide_up(panels, divide_up(panels, streams)) * kPanelWidth;
}

/// Each panel meets all the job's rows, in bands of `band_rows`, while it is in the second-level cache.
template <class Scalar, class Job>
GYRE_INLINE void multiply_panels(const Job& job, Index band_rows = kBandRows<Scalar>,
                                 Index streams = stream_count()) {
  const auto& [source, linear, gate, activation, out, operand] = *job.product;
  const bool gated = gate.weights.data != nullptr;
  const Index bands = divide_up(job.rows, band_rows);
  alignas(64) Scalar values[kBandRows<Scalar> * kPanelWidth];
  alignas(64) Scalar gates[kBandRows<Scalar> * kPanelWidth];
  for (Index first = job.first_output, count = 0; first < job.end_output; first += count) {
    count = outputs_at_once(job, first, streams);
    for (Index band = 0; band < bands; ++band) {
      const Index row = job.first_row + band * band_rows;
      const Operand x{operand.data + row * operand.stride, operand.stride, operand.form};
      Sums<Scalar> sums{.data = gates,
                        .rows = (std::min)(band_rows, job.rows - band * band_rows),
                        .first_output = first,
                        .width = round_up(count, kWidthStep),
                        .band = band,
                        .bands = bands};
      if (gated) sum_affine(job, x, gate, sums);
      sums.data = values;
      sums.out = out.data + row * out.stride + first;
      sums.out_stride = out.stride;
      sum_affine(job, x, linear, sums);
      if (activation != Activation::identity)
        activate_all(activation, gated ? gates : values, sums.rows * sums.width);
      write_sums(sums, gated ? gates : nullptr, count, out, row);
    }
  }
}

template <class Scalar>
void run(const ProductJob<Scalar>& job) {
  multiply_panels<Scalar>(job);
}

template <class Scalar>
void run(const InPlaceProductJob<Scalar>& job) {
  multiply_panels<Scalar>(job);
}

template <class Scalar>
void run(const TermProductJob<Scalar>& job) {
  multiply_panels<Scalar>(job);
}

template <class Scalar>
void run(const Lossy<ProductJob<Scalar>>& job) {
  multiply_panels<Scalar>(job);
}
