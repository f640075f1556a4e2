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
};

namespace detail {

/// The format that holds weights which arrive as `stored`.
template <class Scalar>
Format packed_format(Weights wanted, Format stored) {
  if (wanted == Weights::stored) return stored;
  const bool q8 = wanted == Weights::q8;
  require(std::is_same_v<Scalar, float>, q8 ? "q8" : "q4", " weights run in float, not in double");
  return q8 ? Format::q8 : Format::q4;
}

/// A matrix in panels. Copies share it.
class Packed {
 public:
  Packed(Format format, Index inputs, Index outputs, Arena& arena)
      : bytes_(arena.allocate(packed_bytes(format, inputs, outputs))),
        view_{.data = bytes_.data(), .format = format, .inputs = inputs, .outputs = outputs} {}

  /// Packs `source` as the outputs from `first_output` on, which starts a panel.
  template <class Scalar>
  void fill(const WeightView& source, Index first_output, const Workspace& workspace) {
    workspace.for_each(divide_up(source.outputs, kPanelWidth), 16 * source.inputs, [&](Index panel) {
      const Index first = panel * kPanelWidth;
      std::byte* bytes = bytes_.data() + (view_.panel_at(0, first_output + first) - view_.data);
      dispatch(PackJob<Scalar>{source, first, view_.format, bytes});
    });
  }

  [[nodiscard]] const WeightView& view() const { return view_; }

 private:
  Buffer bytes_;
  WeightView view_;
};

}  // namespace detail
}  // namespace gyre
