// Writes panels of floats or halves, and reads one output's weights back.

template <class Stored, class Scalar>
void pack_floats(const PackJob<Scalar>& job) {
  const Index width = panel_width(job.source.outputs, job.first_output);
  alignas(64) Scalar chunk[kBlock * kPanelWidth];
  for (Index first = 0; first < job.source.inputs; first += kBlock) {
    const Index depth = (std::min)(kBlock, job.source.inputs - first);
    stage(job.source, first, depth, job.first_output, chunk);
    Stored* out = reinterpret_cast<Stored*>(job.panel) + first * width;
    for (Index k = 0; k < depth; ++k) {
      for (Index o = 0; o < width; o += kLanes<Scalar>)
        store(out + k * width + o, load(chunk + k * kPanelWidth + o));
    }
  }
}

template <class Scalar>
void run(const PackJob<Scalar>& job) {
  visit_stored<Scalar>(job.format, [&]<class Stored>(Stored /*type*/) { pack_floats<Stored>(job); });
}

template <class Stored, class Scalar>
void unpack_floats(const UnpackJob<Scalar>& job) {
  const Index column = job.output % kPanelWidth;
  const Index width = panel_width(job.weights.outputs, job.output - column);
  const auto* panel = reinterpret_cast<const Stored*>(job.weights.panel_at(0, job.output - column));
  for (Index k = 0; k < job.weights.inputs; ++k)
    job.out[k] = job.scale * static_cast<Scalar>(panel[k * width + column]);
}

template <class Scalar>
void run(const UnpackJob<Scalar>& job) {
  visit_stored<Scalar>(job.weights.format,
                       [&]<class Stored>(Stored /*type*/) { unpack_floats<Stored>(job); });
}
