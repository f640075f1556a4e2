#pragma once

#include "gyre/core/buffer.hpp"
#include "gyre/core/error.hpp"
#include "gyre/core/workspace.hpp"
#include "gyre/simd/dispatch.hpp"

namespace gyre {

/// How to pack weights, and threads to do it on.
struct BuildOptions {
  Weights weights = Weights::stored;
  ThreadPool* pool = nullptr;
  Arithmetic arithmetic = Arithmetic::exact;
};

namespace detail {

template <class Scalar>
void require_runs_in(const BuildOptions& options) {
  const Weights weights = options.weights;
  require(options.arithmetic == Arithmetic::exact || std::is_same_v<Scalar, float>,
          "bf16 arithmetic runs in float, not in double or any other scalar");
  require(weights == Weights::stored || std::is_same_v<Scalar, float>,
          "{} weights run in float, not in double or any other scalar", weights == Weights::q8 ? "q8" : "q4");
}

/// The format that holds weights which arrive as `stored`.
template <class Scalar>
Format packed_format(const BuildOptions& wanted, Format stored) {
  require_runs_in<Scalar>(wanted);
  if (wanted.weights == Weights::stored) return wanted.arithmetic == Arithmetic::bf16 ? Format::bf16 : stored;
  return wanted.weights == Weights::q8 ? Format::q8 : Format::q4;
}

/// A matrix in panels. Copies share it.
class Packed {
 public:
  Packed() = default;
  Packed(Format format, Arithmetic arithmetic, Index inputs, Index outputs, Arena& arena)
      : bytes_(arena.allocate(packed_bytes(format, inputs, outputs))),
        view_{.data = bytes_.data(),
              .format = format,
              .inputs = inputs,
              .outputs = outputs,
              .stride = panel_width(outputs, 0),
              .arithmetic = is_quantized(format) ? Arithmetic::exact : arithmetic} {}

  /// Packs `source` as the outputs from `first_output` on, which starts a panel.
  template <class Scalar>
  void fill(const WeightView& source, Index first_output, const Workspace& workspace) {
    workspace.for_each(divide_up(source.outputs, kPanelWidth), 16 * source.inputs, [&](Index panel) {
      const Index first = panel * kPanelWidth;
      std::byte* bytes = bytes_.data() + (view_.panel_at(0, first_output + first) - view_.data);
      dispatch(PackJob<Scalar>{source, first, view_.format, bytes}, is_quantized(view_.format));
    });
  }

  [[nodiscard]] const WeightView& view() const { return view_; }

 private:
  Buffer bytes_;
  WeightView view_;
};

}  // namespace detail
}  // namespace gyre
