#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
#include <span>
#include <type_traits>

#include "gyre/analysis/windows.hpp"
#include "gyre/kernels/softmax.hpp"

namespace gyre {

/// How far a model's predictions lie from a reference model's, on average over the tokens.
struct Divergence {
  double kl = 0;         // of the model from the reference, sum of p_ref log(p_ref / p), in nats
  double agreement = 0;  // share of the positions where both find the same token likeliest
  double reference_loss = 0;
  [[nodiscard]] double reference_perplexity() const { return std::exp(reference_loss); }
};

/// How well a model predicted a text. Each `_error` is a standard error, which takes the predictions as
/// independent; it is 0 if there is only one.
struct Score {
  Index predictions = 0;  // one for each token but the first
  double loss = 0;        // mean negative log-likelihood, in nats
  std::optional<Divergence> divergence = {};
  double loss_error = 0;
  Index window = 0;  // that the tokens were read in

  [[nodiscard]] double perplexity() const { return std::exp(loss); }
  [[nodiscard]] double perplexity_error() const { return perplexity() * loss_error; }

  /// Comparable between tokenizers, unlike perplexity. `bytes`: of the text after the first token.
  [[nodiscard]] double bits_per_byte(Index bytes) const { return loss * bits_per_nat(bytes); }
  [[nodiscard]] double bits_per_byte_error(Index bytes) const { return loss_error * bits_per_nat(bytes); }

 private:
  /// From nats per token to bits per byte.
  [[nodiscard]] double bits_per_nat(Index bytes) const {
    require(bytes > 0, "bits per byte need a positive number of bytes, not {}", bytes);
    return static_cast<double>(predictions) / static_cast<double>(bytes) / std::numbers::ln2;
  }
};

namespace detail {

/// One row of logits and their softmax. That is summed again in double and taken relative to the likeliest
/// token, since a divergence is a small difference between two such sums.
template <class Scalar>
class Prediction {
 public:
  Prediction(const Scalar* logits, const Scalar* probabilities, Index vocab_size)
      : logits_(logits, vocab_size),
        probabilities_(probabilities, vocab_size),
        peak_(logits_.maxCoeff()),
        likeliest_(std::find(logits, logits + vocab_size - 1, peak_) - logits),
        total_(precise_sum(probabilities_)) {}

  [[nodiscard]] Index likeliest() const { return likeliest_; }
  [[nodiscard]] double loss(Index token) const {
    return std::log(total_ / probabilities_[likeliest_]) + peak_ - logits_[token];
  }

  /// KL(this || other).
  [[nodiscard]] double divergence_of(const Prediction& other) const {
    const double gap = precise_sum(probabilities_ * ((logits_ - peak_) - (other.logits_ - other.peak_)));
    return gap / total_ + other.loss(other.likeliest_) - loss(likeliest_);
  }

 private:
  using Row = Eigen::Map<const Eigen::Array<Scalar, Eigen::Dynamic, 1>>;

  template <class Terms>
  static double precise_sum(const Terms& terms) {
    constexpr Index kPiece = 128;  // terms added in Scalar, with vectors
    double sum = 0;
    for (Index first = 0; first < terms.size(); first += kPiece) {
      sum += terms.segment(first, (std::min)(kPiece, terms.size() - first)).sum();
    }
    return sum;
  }

  Row logits_;
  Row probabilities_;
  Scalar peak_;
  Index likeliest_;
  double total_;
};

/// A model reading a text, with the logits of the latest chunk only.
template <class Scalar>
class Predictor {
 public:
  Predictor(const Transformer<Scalar>& model, CacheFormat format)
      : model_(model), cache_(model.make_sequence_cache({.format = format})) {}

  void read(std::span<const Token> chunk, bool opens_window, Workspace& workspace) {
    if (opens_window) cache_.clear();
    logits_.resize(std::ssize(chunk), model_.config().vocab_size);
    const Segment<Scalar> segment{&cache_, chunk, logits_.rows()};
    model_.step({&segment, 1}, view_of(logits_), workspace);
    probabilities_.resizeLike(logits_);
    softmax(logits_, probabilities_, workspace);
  }

  [[nodiscard]] Prediction<Scalar> after(Index row) const {
    return {&logits_(row, 0), &probabilities_(row, 0), logits_.cols()};
  }

 private:
  const Transformer<Scalar>& model_;
  SequenceCache<Scalar> cache_;
  Matrix<Scalar> logits_;  // [chunk, vocab]
  Matrix<Scalar> probabilities_;
};

}  // namespace detail

/// How well a model predicts `tokens`, in memory that does not grow with their number. With a `reference`,
/// which always gets a full-precision cache, also how far the model's predictions lie from that one's.
template <class Scalar>
Score score(const Transformer<Scalar>& model, std::span<const Token> tokens, const ReadOptions& options = {},
            const std::type_identity_t<Transformer<Scalar>>* reference = nullptr) {
  const Index vocab_size = model.config().vocab_size;
  require(tokens.size() >= 2, "scoring needs at least 2 tokens, not {}", tokens.size());
  require_in_vocabulary(tokens, vocab_size);
  detail::Predictor<Scalar> tested(model, options.cache);
  std::optional<detail::Predictor<Scalar>> exact;
  if (reference != nullptr) {
    require(reference->config().vocab_size == vocab_size,
            "the reference has a vocabulary of {}, the model one of {}", reference->config().vocab_size,
            vocab_size);
    exact.emplace(*reference, CacheFormat::full);
  }

  enum Column { loss, squared_loss, kl, agreement, reference_loss, columns };
  using Figures = Eigen::Array<double, 1, columns, Eigen::RowMajor | Eigen::DontAlign>;
  std::array<Figures, detail::kReadChunk> rows;
  Figures sum = Figures::Zero();
  Index predictions = 0;
  Workspace workspace(options.pool);
  const auto visit = [&](Index start, std::span<const Token> chunk, bool opens_window) {
    tested.read(chunk, opens_window, workspace);
    if (exact) exact->read(chunk, opens_window, workspace);
    workspace.for_each(std::ssize(chunk), vocab_size, [&](Index row) {
      const Token next = tokens[to_size(start + row + 1)];
      const auto prediction = tested.after(row);
      Figures& figures = rows[to_size(row)];
      figures.setZero();
      figures[loss] = prediction.loss(next);
      figures[squared_loss] = figures[loss] * figures[loss];
      if (!exact) return;
      const auto truth = exact->after(row);
      figures[kl] = truth.divergence_of(prediction);
      figures[agreement] = truth.likeliest() == prediction.likeliest() ? 1 : 0;
      figures[reference_loss] = truth.loss(next);
    });
    for (std::size_t row = 0; row < chunk.size(); ++row) sum += rows[row];
    detail::require_finite_outputs(sum);
    predictions += std::ssize(chunk);
  };
  const Index window = detail::window_of(options, model.config());
  detail::for_each_chunk(tokens.first(tokens.size() - 1), window, options.progress, visit);

  const Figures mean = sum / static_cast<double>(predictions);
  Score result{.predictions = predictions, .loss = mean[loss], .window = window};
  const double variance = (std::max)(mean[squared_loss] - mean[loss] * mean[loss], 0.0);
  if (predictions > 1) result.loss_error = std::sqrt(variance / static_cast<double>(predictions - 1));
  if (exact) result.divergence = {(std::max)(mean[kl], 0.0), mean[agreement], mean[reference_loss]};
  return result;
}

}  // namespace gyre
