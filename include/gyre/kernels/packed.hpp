#pragma once

#include "gyre/core/buffer.hpp"
#include "gyre/core/error.hpp"
#include "gyre/core/workspace.hpp"
#include "gyre/simd/lossy_loops.hpp"

namespace gyre {

/// How to pack weights, and threads to do it on.
struct BuildOptions {
  FormatOption<Weights> weights = {};
  ThreadPool* pool = nullptr;
};

namespace detail {

/// The format that holds weights which arrive as `stored`.
template <class Scalar>
Format packed_format(Weights wanted, Format stored) {
  if (wanted == Weights::stored) return stored;
  const bool q8 = wanted == Weights::q8;
  require(std::is_same_v<Scalar, float>, "{} weights run in float, not in double", q8 ? "q8" : "q4");
  return q8 ? Format::q8 : Format::q4;
}

/// A matrix in panels. Copies share it.
class Packed {
 public:
  /// `quantized` are the loops for q8 and q4; other formats ignore them.
  Packed(Format format, Index inputs, Index outputs, const LossyLoops<Weights>* quantized, Arena& arena)
      : bytes_(arena.allocate(packed_bytes(format, inputs, outputs))),
        view_{.data = bytes_.data(),
              .format = format,
              .inputs = inputs,
              .outputs = outputs,
              .stride = panel_width(outputs, 0),
              .quantized = is_quantized(format) ? quantized : nullptr} {}

  /// Packs `source` as the outputs from `first_output` on, which starts a panel.
  template <class Scalar>
  void fill(const WeightView& source, Index first_output, const Workspace& workspace) {
    workspace.for_each(divide_up(source.outputs, kPanelWidth), 16 * source.inputs, [&](Index panel) {
      const Index first = panel * kPanelWidth;
      std::byte* bytes = bytes_.data() + (view_.panel_at(0, first_output + first) - view_.data);
      dispatch(PackJob<Scalar>{source, first, view_.format, bytes}, view_.quantized);
    });
  }

  [[nodiscard]] const WeightView& view() const { return view_; }

 private:
  Buffer bytes_;
  WeightView view_;
};

}  // namespace detail
}  // namespace gyre
