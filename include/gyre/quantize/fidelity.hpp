#pragma once

#include <array>

#include "gyre/analysis/score.hpp"
#include "gyre/quantize/layerwise_pass.hpp"

namespace gyre::detail {

/// Holds rounded models against what the exact one makes of some sequences. Its arguments must outlive it.
class FidelityMeter {
 public:
  FidelityMeter(const Config& config, const TensorSource& exact, const Sequences& sequences, ThreadPool* pool)
      : exact_(whole_pass(config, exact, sequences, pool)), sequences_(sequences), pool_(pool) {}

  [[nodiscard]] Fidelity measure(const TensorSource& source) const {
    const LayerwisePass rounded = whole_pass(exact_.config(), source, sequences_, pool_);
    Workspace workspace(pool_);
    Fidelity sums;
    for (const auto& [truth, hidden] : std::views::zip(exact_.hidden_states(), rounded.hidden_states())) {
      for (Index row = 0; row < truth.rows(); ++row)
        sums.cosine +=
            truth.row(row).cast<double>().normalized().dot(hidden.row(row).cast<double>().normalized());
      for (Index first = 0; first < truth.rows() && !exact_.config().encoder; first += kReadChunk) {
        Scratch scratch(workspace);
        const Index rows = (std::min)(kReadChunk, truth.rows() - first);
        add(predictions(exact_, truth.middleRows(first, rows), scratch),
            predictions(rounded, hidden.middleRows(first, rows), scratch), sums, workspace);
      }
    }
    const auto tokens = static_cast<double>(tokens_in(sequences_));
    require(is_finite(sums.kl), "the model's logits are not finite");
    return {(std::max)(sums.kl / tokens, 0.0), sums.agreement / tokens, sums.cosine / tokens};
  }

  /// What rounding is to keep small.
  [[nodiscard]] double loss(const Fidelity& fidelity) const {
    return exact_.config().encoder ? 1 - fidelity.cosine : fidelity.kl;
  }

 private:
  struct Predictions {
    View<float> logits, probabilities;

    [[nodiscard]] Prediction<float> at(Index row) const {
      return {logits.row_data(row), probabilities.row_data(row), logits.cols()};
    }
  };

  static Predictions predictions(const LayerwisePass& pass, View<const float> hidden, Scratch& scratch) {
    const auto rows = [&] { return scratch.matrix<float>(hidden.rows(), pass.config().vocab_size); };
    Predictions result{rows(), rows()};
    pass.predict(hidden, result.logits, scratch.workspace());
    softmax(result.logits, result.probabilities, scratch.workspace());
    return result;
  }

  static void add(const Predictions& exact, const Predictions& rounded, Fidelity& sums,
                  const Workspace& workspace) {
    std::array<Fidelity, kReadChunk> rows;
    workspace.for_each(exact.logits.rows(), exact.logits.cols(), [&](Index row) {
      const Prediction<float> truth = exact.at(row);
      const Prediction<float> other = rounded.at(row);
      rows[to_size(row)] = {truth.divergence_of(other), truth.likeliest() == other.likeliest() ? 1.0 : 0.0};
    });
    for (const Fidelity& row : rows) {
      sums.kl += row.kl;
      sums.agreement += row.agreement;
    }
  }

  LayerwisePass exact_;
  const Sequences& sequences_;
  ThreadPool* pool_;
};

}  // namespace gyre::detail
