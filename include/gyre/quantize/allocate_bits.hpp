#pragma once

#include <algorithm>
#include <cmath>
#include <format>
#include <map>
#include <string>
#include <vector>

#include "gyre/io/tensors/tensor_names.hpp"
#include "gyre/quantize/calibrate.hpp"
#include "gyre/quantize/description.hpp"
#include "gyre/quantize/fidelity.hpp"

// Spends a number of bytes on the matrices whose rounding costs the most.

namespace gyre::detail {

/// At most what a matrix takes in a file: its panels, its conditioning, and its part of the header.
inline Index most_bytes(const PlannedMatrix& matrix, Weights weights) {
  const Index conditioning = (matrix.packing.has_common_row ? 8 : 4) * (matrix.inputs + matrix.outputs);
  return packed_bytes(quantized_format(weights), matrix.inputs, matrix.outputs) + conditioning + 1280;
}

/// In the header, each quote is escaped.
inline Index most_bytes(const ModelDescription& description) {
  return 512 + 2 * std::ssize(description.keys.dump() + description.generation_keys.dump());
}

inline Index most_bytes(const RoundingPlan& plan, const PlainTensors& others) {
  Index bytes = 0;
  for (const PlannedMatrix& matrix : plan | std::views::values)
    bytes += most_bytes(matrix, matrix.packing.weights);
  for (const auto& [name, tensor] : others) bytes += std::ssize(tensor.numbers) + 2 * std::ssize(name) + 128;
  return bytes;
}

/// Matrices are weighed together if they have one role in one quarter of the layers.
inline std::string kind_of(const Config& config, const std::string& name) {
  const auto [site, pattern] = site_and_pattern(config, name);
  return site.block != nullptr ? std::format("{}.{}", 4 * site.layer / config.layers(), pattern) : pattern;
}

/// A gate must be rounded for the same inputs as the matrix that it gates. So this adds, as q8, the matrices
/// of the trial that share a module and a conditioning with one of `matrices`.
inline PackedMatrices with_partners(PackedMatrices matrices, const PackedMatrices& trial,
                                    const TensorSource& source, ThreadPool* pool) {
  Workspace workspace(pool);
  PackedMatrices partners;
  for (const auto& [name, packed] : matrices) {
    const std::string module = name.substr(0, name.rfind('.', name.rfind('.') - 1) + 1);
    for (auto other = trial.lower_bound(module);
         !module.empty() && other != trial.end() && other->first.starts_with(module); ++other) {
      const WeightView& view = other->second.view();
      const bool has_it = matrices.contains(other->first) || partners.contains(other->first);
      if (has_it || view.input_conditioning() != packed.view().input_conditioning()) continue;
      Packing packing{Weights::q8};
      if (view.conditioning != nullptr) packing.conditioning = view.conditioning->inputs;
      partners[other->first] =
          pack_matrix(source, other->first, {view.outputs, view.inputs, packing}, workspace);
    }
  }
  matrices.merge(partners);
  return matrices;
}

/// What the model loses for each weight of a kind, when that kind alone is rounded as planned.
inline std::map<std::string, double> weigh_kinds(const Config& config, const TensorSource& source,
                                                 const RoundingPlan& plan, const Sequences& sequences,
                                                 const QuantizeOptions& options) {
  const Sequences some = beginnings_of(sequences, kMaxPositions, divide_up(options.tokens, 4));
  const PackedMatrices trial = Calibrator(config, source, plan, options).run(some, "rounding for a trial");
  std::map<std::string, PackedMatrices> kinds;
  for (const auto& [name, packed] : trial) kinds[kind_of(config, name)][name] = packed;
  // From the other end, which the trial has not seen unless there is little text.
  const Sequences probe = beginnings_of({sequences.rbegin(), sequences.rend()}, 128, 512);
  const FidelityMeter meter(config, source, probe, options.pool);
  std::map<std::string, double> losses;
  for (const auto& [kind, matrices] : kinds) {
    options.report("weighing", std::ssize(losses), std::ssize(kinds));
    double weights = 0;
    for (const Packed& packed : matrices | std::views::values)
      weights += static_cast<double>(packed.view().inputs * packed.view().outputs);
    const Fidelity fidelity =
        meter.measure(with_matrices(source, with_partners(matrices, trial, source, options.pool)));
    losses[kind] = (std::max)(meter.loss(fidelity), 1e-12) / weights;
  }
  return losses;
}

/// Gives matrices two more bits, again and again, where that gains the most for each byte.
inline void spend_bytes(Index bytes, const std::map<std::string, double>& losses, const Config& config,
                        RoundingPlan& plan) {
  constexpr double kLeftOfLoss = 0.1;  // by two more bits: in theory a sixteenth, but q4 has grids
  struct Step {
    double gain;  // for each weight
    PlannedMatrix* matrix;
    Weights from, to;
  };
  std::vector<Step> steps;
  for (auto& [name, matrix] : plan) {
    double loss = losses.at(kind_of(config, name));
    for (const auto& [from, to] :
         {std::pair{Weights::q4, Weights::q6}, std::pair{Weights::q6, Weights::q8}}) {
      if (matrix.packing.weights < from) continue;
      steps.push_back({loss, &matrix, from, to});
      loss *= kLeftOfLoss;
    }
  }
  std::ranges::stable_sort(steps, std::greater(), &Step::gain);
  for (const auto& [gain, matrix, from, to] : steps) {
    const Index cost = most_bytes(*matrix, to) - most_bytes(*matrix, from);
    if (matrix->packing.weights != from || cost > bytes) continue;
    matrix->packing.weights = to;
    bytes -= cost;
  }
}

}  // namespace gyre::detail
