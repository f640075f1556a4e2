#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "gyre/core/finite.hpp"
#include "gyre/kernels/linear.hpp"
#include "gyre/kernels/weights/tensor_source.hpp"

// From a TensorReader to panels, some rows at a time.

namespace gyre::detail {

inline constexpr Index kChunkNumbers = Index{1} << 18;  // a chunk stays in the second-level cache

inline void read_as_stored(const TensorReader& tensor, Index first, Index rows, Index cols, void* into) {
  require(!is_quantized(tensor.format), "{} must come as f64, f32, bf16 or f16, not as {}", tensor.origin,
          name_of(tensor.format));
  tensor.read(first, rows, into);
  require(all_finite(tensor.format, into, rows * cols), "{} holds a NaN or an infinite weight",
          tensor.origin);
}

/// `out` lies in one piece.
template <class Scalar>
void read_as_scalars(const TensorReader& tensor, Index first, View<Scalar> out, Workspace& workspace) {
  Scratch scratch(workspace);
  visit_format(tensor.format, [&]<class Stored>(Stored /*type*/) {
    const std::span stored = scratch.array<Stored>(out.size());
    read_as_stored(tensor, first, out.rows(), out.cols(), stored.data());
    std::ranges::transform(stored, out.data(),
                           [](Stored x) { return static_cast<Scalar>(static_cast<Wide<Stored>>(x)); });
  });
  if constexpr (sizeof(Scalar) < sizeof(double)) {
    require(all_finite(kFormatOf<Scalar>, out.data(), out.size()),
            "{} holds a weight that is infinite in the model's scalar", tensor.origin);
  }
}

/// Rounds a matrix's rows as they come, and works out their conditioning.
class RowRounder {
 public:
  explicit RowRounder(const Packing& packing)
      : conditioning_{packing.conditioning},
        has_common_row_(packing.has_common_row),
        feedback_(packing.feedback) {}

  void fill(const WeightView& panels, const WeightView& rows, Index first, Workspace& workspace) {
    Scratch scratch(workspace);
    Rounder rounder;
    if (conditioning_.inputs) {
      // One panel's rows, however many threads there are.
      if (has_common_row_ && first == 0)
        choose_common_row(rows.block(0, rows.inputs, 0, kPanelWidth), workspace);
      add_shares_and_offsets(rows, workspace);
      rounder = {&*conditioning_.inputs, has_common_row_ ? conditioning_.shares.data() + first : nullptr};
    }
    if (feedback_) {
      rounder.feedback = feedback_->data();
      rounder.errors = scratch.array<float>(round_up(rows.outputs, kPanelWidth) * feedback_->cols()).data();
    }
    fill_panels<float>(panels, rows, first, workspace, &rounder);
  }

  [[nodiscard]] Packed finish(const Packed& panels) const {
    return conditioning_.inputs ? panels.with(conditioning_) : panels;
  }

 private:
  /// The weights' product with one row of inputs.
  static std::vector<float> times(const std::vector<float>& x, const WeightView& weights,
                                  Workspace& workspace) {
    std::vector<float> result(to_size(weights.outputs));
    Product<float> product{.x = {x.data(), weights.inputs, 1, weights.inputs},
                           .linear = {weights},
                           .out = {result.data(), weights.outputs}};
    multiply<float>({&product, 1}, workspace);
    return result;
  }

  /// The mean of the first rows. A row takes only the share of it that makes the rest shortest, so it does no
  /// harm if later rows are unlike these.
  void choose_common_row(const WeightView& rows, Workspace& workspace) {
    InputConditioning inputs = *conditioning_.inputs;
    const std::vector<float> equal_parts(to_size(rows.outputs), 1 / static_cast<float>(rows.outputs));
    inputs.common_row = times(equal_parts, rows.transposed(), workspace);
    std::vector<double> weighted;
    double squares = 1e-30;
    for (std::size_t i = 0; i < inputs.scales.size(); ++i) {
      weighted.push_back(inputs.common_row[i] / std::pow(double{static_cast<float>(inputs.scales[i])}, 2));
      squares += weighted.back() * inputs.common_row[i];
    }
    for (const double each : weighted) to_share_.push_back(static_cast<float>(each / squares));
    conditioning_.inputs = Shared(std::move(inputs));
  }

  void add_shares_and_offsets(const WeightView& rows, Workspace& workspace) {
    const InputConditioning& inputs = *conditioning_.inputs;
    auto& [shared, offsets, shares] = conditioning_;
    if (has_common_row_) {
      for (const float share : times(to_share_, rows, workspace)) shares.emplace_back(share);
    }
    const std::vector<float> means(inputs.means.begin(), inputs.means.end());
    if (std::ranges::all_of(means, [](float mean) { return mean == 0; })) return;
    const double common =
        std::inner_product(inputs.common_row.begin(), inputs.common_row.end(), means.begin(), 0.0);
    for (const float whole : times(means, rows, workspace)) {
      const float share = has_common_row_ ? static_cast<float>(shares[offsets.size()]) : 0;
      offsets.push_back(static_cast<float>(whole - share * common));
    }
  }

  Conditioning conditioning_;
  bool has_common_row_;
  std::vector<float> to_share_;  // a row's product with this is its share
  Shared<Matrix<float>> feedback_;
};

/// Reads a matrix [outputs, inputs] that is not yet packed.
template <Tuned Scalar>
Packed pack_tensor(const TensorReader& tensor, Index outputs, Index inputs, const Packing& packing,
                   Arena& arena, Workspace& workspace) {
  // A float model keeps halves as they are; all else becomes Scalar.
  const Format arriving =
      std::is_same_v<Scalar, float> && tensor.format != Format::f64 ? tensor.format : kFormatOf<Scalar>;
  const Format format =
      packed_format<Scalar>({.weights = packing.weights, .arithmetic = packing.arithmetic}, arriving);
  if (tensor.lent != nullptr && arriving == tensor.format && !is_quantized(format)) {
    return Packed({static_cast<const std::byte*>(tensor.lent), arriving, Layout::inputs_contiguous, inputs,
                   outputs, inputs, packing.arithmetic});
  }
  const Packed packed(format, packing.arithmetic, inputs, outputs, arena);
  RowRounder rounder(packing);
  const Index step =
      (std::max)(Index{workspace.threads()}, kChunkNumbers / (inputs * kPanelWidth)) * kPanelWidth;
  for (Index first = 0; first < outputs; first += step) {
    Scratch scratch(workspace);
    const Index count = (std::min)(step, outputs - first);
    std::byte* data = scratch.array<std::byte>(count * inputs * element_bytes(arriving)).data();
    if (arriving == tensor.format) {
      read_as_stored(tensor, first, count, inputs, data);
    } else {
      read_as_scalars(tensor, first, view_of(reinterpret_cast<Scalar*>(data), count, inputs), workspace);
    }
    const WeightView rows{data, arriving, Layout::inputs_contiguous, inputs, count, inputs};
    if (std::is_same_v<Scalar, float> && is_quantized(format)) {
      rounder.fill(packed.view(), rows, first, workspace);
    } else {
      fill_panels<Scalar>(packed.view(), rows, first, workspace);
    }
  }
  return is_quantized(format) ? rounder.finish(packed)
                              : packed;  // a stored matrix may be offered a conditioning too
}

}  // namespace gyre::detail
