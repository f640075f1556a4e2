// Writes panels of floats or halves, and reads one output's weights back.

/// From chunk[depth][64].
template <class Stored, class Scalar>
void write_chunk(const Scalar* chunk, Index depth, Index width, Stored* out) {
  for (Index k = 0; k < depth; ++k) {
    for (Index o = 0; o < width; o += kLanes<Scalar>)
      store(out + k * width + o, load(chunk + k * kPanelWidth + o));
  }
}

template <class Scalar>
void write_chunk(const Scalar* chunk, Index depth, Index width, Eigen::bfloat16* out) {
  for (Index k = 0; k < round_up(depth, kPairBlock); k += 2) {
    for (Index o = 0; o < width; o += kLanes<Scalar>) {
      const Scalar* first = chunk + k * kPanelWidth + o;
      Words pairs = broadcast(0U);
      if (k < depth) pairs = as_words(round_to_bfloat16(load(first))) >> 16;
      if (k + 1 < depth) pairs = pairs + as_words(round_to_bfloat16(load(first + kPanelWidth)));
      store(reinterpret_cast<std::uint32_t*>(out + k * width) + o, pairs);
    }
  }
}

template <class Stored, class Scalar>
void pack_floats(const PackJob<Scalar>& job) {
  const Index width = panel_width(job.source.outputs, job.first_output);
  alignas(64) Scalar chunk[kBlock * kPanelWidth];
  for (Index first = 0; first < job.source.inputs; first += kBlock) {
    const Index depth = (std::min)(kBlock, job.source.inputs - first);
    Stored* const out = reinterpret_cast<Stored*>(job.panel) + first * width;
    if constexpr (std::is_same_v<Stored, Scalar>) {
      if (width == kPanelWidth) {  // which is a chunk's own layout
        stage(job.source, first, depth, job.first_output, out);
        continue;
      }
    }
    stage(job.source, first, depth, job.first_output, chunk);
    write_chunk(chunk, depth, width, out);
  }
}

template <class Scalar>
void run(const PackJob<Scalar>& job) {
  visit_stored<Scalar>(job.format, [&]<class Stored>(Stored /*type*/) { pack_floats<Stored>(job); });
}

template <class Stored, class Scalar>
void unpack_floats(const UnpackJob<Scalar>& job) {
  if (job.weights.layout == Layout::inputs_contiguous) {
    const Stored* row = reinterpret_cast<const Stored*>(job.weights.data) + job.output * job.weights.stride;
    for (Index k = 0; k < job.weights.inputs; ++k) job.out[k] = job.scale * static_cast<Scalar>(row[k]);
    return;
  }
  const Index column = job.output % kPanelWidth;
  const Index width = panel_width(job.weights.outputs, job.output - column);
  const auto* panel = reinterpret_cast<const Stored*>(job.weights.panel_at(0, job.output - column));
  constexpr Index kTogether = std::is_same_v<Stored, Eigen::bfloat16> ? 2 : 1;
  for (Index k = 0; k < job.weights.inputs; ++k) {
    const Index place = (k / kTogether * width + column) * kTogether + k % kTogether;
    job.out[k] = job.scale * static_cast<Scalar>(panel[place]);
  }
}

template <class Scalar>
void run(const UnpackJob<Scalar>& job) {
  visit_stored<Scalar>(job.weights.format,
                       [&]<class Stored>(Stored /*type*/) { unpack_floats<Stored>(job); });
}
