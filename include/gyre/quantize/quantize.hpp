#pragma once

#include <filesystem>
#include <utility>

#include "gyre/quantize/allocate_bits.hpp"
#include "gyre/quantize/calibrate.hpp"
#include "gyre/quantize/fidelity.hpp"
#include "gyre/quantize/quantized_model.hpp"

namespace gyre {
namespace detail {

inline void validate_quantizing(const Checkpoint& checkpoint, const QuantizeOptions& options) {
  constexpr Index kTensorsOfMatrix = 6;  // at most, in a block
  checkpoint.require_unquantized();
  const Config& config = checkpoint.config();
  require(options.weights != Weights::stored, "the weights must be q8, q6 or q4");
  require_in_range(options.tokens, 16, kMaxPositions, "the number of tokens to calibrate on");
  require_in_vocabulary(options.start, config.vocab_size);
  require(!config.encoder || !options.texts.empty(),
          "an encoder samples no text, so it needs one to calibrate on");
  require(!config.encoder || options.start.empty(), "an encoder's texts come with their own start");
  Index tensors = 0;
  for_each_parameter(
      config, [&](const Parameter& each) { tensors += each.shape.size() == 2 ? kTensorsOfMatrix : 1; });
  require(tensors <= kMaxTensors, "its file could have {} tensors; the limit is {}", tensors, kMaxTensors);
}

/// Holds both roundings against the source, and keeps the nearer in `matrices`.
inline QuantizeReport choose_rounding(const Config& config, const TensorSource& source,
                                      const RoundingPlan& plan, const CalibrationTexts& texts,
                                      const QuantizeOptions& options, PackedMatrices& matrices) {
  QuantizeReport report{tokens_in(texts.calibration), tokens_in(texts.held_out)};
  options.report("checking", 0, 3);
  const FidelityMeter meter(config, source, texts.held_out, options.pool);
  options.report("checking", 1, 3);
  report.result = meter.measure(with_matrices(source, matrices));
  options.report("checking", 2, 3);
  PackedMatrices plain = round_plainly(source, plan, options.pool);
  report.plain = meter.measure(with_matrices(source, plain));
  report.calibrated = meter.loss(report.result) <= meter.loss(report.plain);
  if (!report.calibrated) {
    matrices = std::move(plain);
    report.result = report.plain;
  }
  options.report("checking", 3, 3);
  return report;
}

}  // namespace detail

/// Rounds a checkpoint's weights, with any adapter merged in, to suit the inputs that they meet in some text.
/// docs/quantization.md has the method.
inline QuantizedModel quantize(const Checkpoint& checkpoint, const QuantizeOptions& options = {}) {
  detail::validate_quantizing(checkpoint, options);
  const Config& config = checkpoint.config();
  detail::ModelDescription description(checkpoint);
  const TensorSource source = checkpoint.source();
  detail::RoundingPlan plan =
      detail::plain_plan(config, source, options.bytes ? Weights::q4 : options.weights);
  detail::PlainTensors others = detail::read_unplanned(config, source, plan);
  const Index least = detail::most_bytes(plan, others) + detail::most_bytes(description);
  require(options.bytes.value_or(least) >= least, "this model needs a budget of at least {} bytes, not {}",
          least, options.bytes.value_or(0));
  const detail::CalibrationTexts texts = detail::split_texts(
      options.texts.empty() ? detail::sample_texts({config, source, {Weights::q8, options.pool}}, options)
                            : detail::cut_texts(config, options),
      options);
  if (options.bytes) {
    detail::spend_bytes(*options.bytes - least,
                        detail::weigh_kinds(config, source, plan, texts.calibration, options), config, plan);
  }
  detail::PackedMatrices matrices =
      detail::Calibrator(config, source, plan, options).run(texts.calibration, "calibrating");
  const QuantizeReport report = detail::choose_rounding(config, source, plan, texts, options, matrices);
  return {std::move(description), std::move(matrices), std::move(others), report};
}

/// Of whatever `load` takes.
inline QuantizedModel quantize(const std::filesystem::path& path, const QuantizeOptions& options = {}) {
  return quantize(Checkpoint(path), options);
}

}  // namespace gyre
