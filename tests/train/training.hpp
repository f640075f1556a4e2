#pragma once

#include <algorithm>
#include <vector>

#include "gyre/train.hpp"
#include "io/checkpoints.hpp"
#include "support/golden_models.hpp"

namespace gyre::test {

/// Of unequal lengths.
inline std::vector<Example> random_examples(std::initializer_list<Index> lengths) {
  std::vector<Example> examples;
  for (const Index length : lengths)
    examples.push_back(examples_of(random_ids(1, length, static_cast<unsigned>(examples.size()))).front());
  return examples;
}

template <class Scalar>
Trainable<Scalar> random_trainable(const Config& config, const TrainableOptions& options = {}) {
  const auto matrices = random_parameters<Scalar>(config);
  return {config, named_weights(matrices), options};
}

template <class Left, class Right>
bool same_numbers(const Left& left, const Right& right) {
  return std::ranges::equal(std::span(left.data(), to_size(left.size())),
                            std::span(right.data(), to_size(right.size())));
}

/// Holds the gradient of each tensor, along a random direction, to a central difference.
inline void check_by_finite_differences(Trainable<double>& model, const std::vector<Example>& batch) {
  constexpr double kStep = 1e-6;
  model.compute_gradients(batch);
  Random random(2);
  for (const TrainedTensor& tensor : model.tensors()) {
    const Matrix<double> direction = random.matrix<double>(tensor.rows(), tensor.cols());
    const Matrix<double> start = model.weight(tensor.name);
    const auto loss_at = [&](double distance) {
      model.weight(tensor.name) = start + distance * direction;
      return model.evaluate(batch).total();
    };
    const double slope = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
    model.weight(tensor.name) = start;
    CAPTURE(tensor.name, slope);
    CHECK(std::abs(model.gradient(tensor.name).cwiseProduct(direction).sum() - slope) <
          1e-8 + 1e-6 * std::abs(slope));
  }
}

}  // namespace gyre::test
