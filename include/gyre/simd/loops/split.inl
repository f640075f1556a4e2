// Prepares the inputs of a product with bfloat16 weights.

template <class Scalar>
void run(const SplitJob<Scalar>& job) {
  const auto [x, width, form, out] = job;
  auto* terms = reinterpret_cast<Eigen::bfloat16*>(out);
  for (Index i = 0; i < round_up(width, kPairBlock); i += kLanes<Scalar>) {
    Vector<Scalar> rest = load_up_to(x + i, width - i);
    if (form == InputForm::rounded) {
      store(reinterpret_cast<Scalar*>(out) + i, round_to_bfloat16(rest));
    } else if (form == InputForm::one_term) {
      store(terms + i, round_to_bfloat16(rest));
    } else {
      // Each term takes 8 of a float's 24 bits.
      GYRE_UNROLL
      for (Index term = 0; term < 3; ++term) {
        store(terms + (i / kPairBlock * 3 + term) * kPairBlock + i % kPairBlock, rest);
        rest = rest - truncate_to_bfloat16(rest);
      }
    }
  }
}
