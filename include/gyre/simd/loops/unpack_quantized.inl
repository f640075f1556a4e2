// Reads one output's weights back from quantized panels.

/// One column of a block as bytes - 128.
template <class Scalar>
void read_column(Format format, const std::byte* block, Index width, Index column, Scalar* out) {
  alignas(64) std::uint32_t expanded[kBlock / 4 * kPanelWidth];
  if (format == Format::q4) expand_q4(block, 1, width, expanded);
  if (format == Format::q6) expand_q6(block, 1, width, expanded);
  const std::uint32_t* words =
      format == Format::q8 ? reinterpret_cast<const std::uint32_t*>(block) : expanded;
  const Index stride = format == Format::q8 ? width : kPanelWidth;
  for (Index k = 0; k < kBlock; ++k)
    out[k] = static_cast<Scalar>(words[k / 4 * stride + column] >> k % 4 * 8 & 255U) - 128;
}

template <class Scalar>
void run(const Lossy<UnpackJob<Scalar>>& job) {
  using V = Vector<Scalar>;
  const WeightView& weights = job.weights;
  const InputConditioning* conditioning = weights.input_conditioning();
  const Index column = job.output % kPanelWidth;
  const Index first_output = job.output - column;
  for (Index first = 0; first < weights.inputs; first += kBlock) {
    Scalar rotated[kBlock];
    read_column(weights.format, weights.block_at(first, first_output),
                panel_width(weights.outputs, first_output), column, rotated);
    V block[kBlock / kLanes<Scalar>];
    for (Index k = 0; k < kBlock; k += kLanes<Scalar>) block[k / kLanes<Scalar>] = load(rotated + k);
    hadamard(block);
    const auto* scales =
        reinterpret_cast<const Eigen::bfloat16*>(weights.panel_at(first - first % kGroup, first_output));
    const V scale = broadcast(job.scale * static_cast<Scalar>(scales[column]));
    for (Index k = 0; k < (std::min)(kBlock, weights.inputs - first); k += kLanes<Scalar>) {
      const Index left = weights.inputs - first - k;
      V plain = block[k / kLanes<Scalar>] * load(kSigns.data() + k) * scale;
      if (conditioning != nullptr) plain = plain * load_up_to(conditioning->scales.data() + first + k, left);
      store_up_to(job.out + first + k, plain, left);
    }
  }
  if (conditioning == nullptr || conditioning->common_row.empty()) return;
  const auto share = static_cast<Scalar>(weights.conditioning->shares[to_size(job.output)]);
  add_scaled(conditioning->common_row.data(), weights.inputs, job.scale * share, job.out);
}
