// A product of some rows with some panels: sum into the stack, then add bias, activate and write.
// Inputs go by in chunks whose weights stay in the first-level cache while every row meets them.

/// What to prefetch while the rows meet a chunk: the next one, and, during a panel's first, the output.
template <class Scalar>
GYRE_INLINE Prefetch prefetch_for(const Sums<Scalar>& sums, Prefetch weights, bool first_chunk) {
  return {weights.address, weights.bytes, first_chunk ? reinterpret_cast<std::uintptr_t>(sums.out) : 0,
          sums.out_stride * Index{sizeof(Scalar)}};
}

template <class Stored, class Scalar>
void sum_panel(const Scalar* const* x, const WeightView& weights, const Sums<Scalar>& sums) {
  constexpr Index kDepth = 2 * kChunkDepth<Scalar>;
  const auto* panel = reinterpret_cast<const Stored*>(weights.panel_at(0, sums.first_output));
  for (Index k = 0; k < weights.inputs; k += kDepth) {
    const Index depth = (std::min)(kDepth, weights.inputs - k);
    const Stored* chunk = panel + k * sums.width;
    const FloatTiles<Stored, Scalar> tiles{{chunk, sums.width, depth, sums.data, sums.width, k == 0}, x, k};
    multiply_tiles(
        tiles, sums.rows, sums.width,
        prefetch_for(sums, after(chunk, depth * sums.width * Index{sizeof(Stored)}, sums.rows), k == 0));
  }
}

template <class Scalar>
void sum_products(const ProductJob<Scalar>& /*job*/, const Scalar* const* x, const WeightView& weights,
                  const Sums<Scalar>& sums) {
  visit_stored<Scalar>(weights.format,
                       [&]<class Stored>(Stored /*type*/) { sum_panel<Stored>(x, weights, sums); });
}

template <class Scalar>
void sum_products(const Lossy<ProductJob<Scalar>>& /*job*/, const InputGroup* const* x,
                  const WeightView& weights, const Sums<Scalar>& sums) {
  const bool q4 = weights.format == Format::q4;
  const std::byte* group = weights.panel_at(0, sums.first_output);
  for (Index k = 0; k < weights.inputs; k += kGroup) {
    const Index depth = round_up((std::min)(kGroup, weights.inputs - k), kBlock);
    const Index bytes = panel_bytes(weights.format, depth, sums.width);
    const std::byte* blocks = group + kHeaderBytes;
    const ByteTiles tiles{{reinterpret_cast<const std::uint32_t*>(blocks), sums.width, depth / 4, sums.data,
                           sums.width, k == 0},
                          x,
                          k / kGroup,
                          reinterpret_cast<const Eigen::bfloat16*>(group)};
    const Prefetch upcoming =
        prefetch_for(sums, after(group, bytes, q4 ? kJobRows<Scalar> : sums.rows), k == 0);
    q4 ? multiply_q4(tiles, sums.rows, sums.width, upcoming)
       : multiply_tiles(tiles, sums.rows, sums.width, upcoming);
    group += bytes;
  }
}

template <class Job, class Input, class Scalar>
void sum_affine(const Job& job, const Input* const* x, const Affine<Scalar>& affine,
                const Sums<Scalar>& sums) {
  sum_products(job, x, affine.weights, sums);
  if (affine.bias == nullptr) return;
  for (Index o = 0; o < sums.width; o += kLanes<Scalar>) {
    const Index output = sums.first_output + o;
    const Vector<Scalar> bias = load_up_to(affine.bias + output, affine.weights.outputs - output);
    for (Scalar* sum = sums.data + o; sum < sums.data + sums.rows * sums.width; sum += sums.width)
      store(sum, load(sum) + bias);
  }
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

/// Input is Scalar, or InputGroup for quantized weights.
template <class Input, class Job>
GYRE_INLINE void multiply_panels(const Job& job) {
  using Scalar = decltype(job.product->out.scale);
  const Product<Scalar>& product = *job.product;
  const WeightView& weights = product.linear.weights;
  const Input* x[kJobRows<Scalar>];
  for (Index r = 0; r < job.rows; ++r) {
    const Index row = product.x.picks != nullptr ? product.x.picks[job.first_row + r] : job.first_row + r;
    if constexpr (std::is_same_v<Input, InputGroup>)
      x[r] = product.x.groups + row * divide_up(weights.inputs, kGroup);
    else
      x[r] = product.x.data + row * product.x.stride;
  }
  const bool gated = product.gate.weights.data != nullptr;
  // A matrix with contiguous outputs is read along its rows, as many panels at once as fit in the sums.
  const bool wide = weights.layout == Layout::outputs_contiguous;
  const Index most =
      wide && weights.outputs > kPanelWidth ? kJobRows<Scalar> / job.rows * kPanelWidth : kPanelWidth;
  alignas(64) Scalar values[kJobRows<Scalar> * kPanelWidth];
  alignas(64) Scalar gates[kJobRows<Scalar> * kPanelWidth];
  for (Index first = job.first_output; first < job.end_output; first += most) {
    const Index count = (std::min)(most, job.end_output - first);
    const Sums<Scalar> sums{values,
                            job.rows,
                            first,
                            round_up(count, kWidthStep),
                            product.out.data + job.first_row * product.out.stride + first,
                            product.out.stride};
    if (gated) sum_affine(job, x, product.gate, Sums<Scalar>{gates, sums.rows, first, sums.width});
    sum_affine(job, x, product.linear, sums);
    if (product.activation != Activation::identity)
      activate_all(product.activation, gated ? gates : values, sums.rows * sums.width);
    write_sums(sums, gated ? gates : nullptr, count, product.out, job.first_row);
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
void run(const Lossy<ProductJob<Scalar>>& job) {
  multiply_panels<InputGroup>(job);
}
