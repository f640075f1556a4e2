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
          "{} weights run in float, not in double or any other scalar", name_of(weights));
}

/// The format that holds weights which arrive as `stored`.
template <class Scalar>
Format packed_format(const BuildOptions& wanted, Format stored) {
  require_runs_in<Scalar>(wanted);
  if (wanted.weights == Weights::stored) return wanted.arithmetic == Arithmetic::bf16 ? Format::bf16 : stored;
  return quantized_format(wanted.weights);
}

/// The panels that lie, or will lie, at `data`.
inline WeightView panels_at(const std::byte* data, Format format, Arithmetic arithmetic, Index inputs,
                            Index outputs) {
  return {.data = data,
          .format = format,
          .inputs = inputs,
          .outputs = outputs,
          .stride = panel_width(outputs, 0),
          .arithmetic = is_quantized(format) ? Arithmetic::exact : arithmetic};
}

/// Packs `source` as the outputs from `first_output` on, which starts a panel. The caller owns the panels.
template <class Scalar>
void fill_panels(const WeightView& panels, const WeightView& source, Index first_output,
                 const Workspace& workspace, const Rounder* rounder = nullptr) {
  workspace.for_each(divide_up(source.outputs, kPanelWidth), 16 * source.inputs, [&](Index panel) {
    const Index first = panel * kPanelWidth;
    auto* bytes = const_cast<std::byte*>(panels.panel_at(0, first_output + first));
    dispatch(PackJob<Scalar>{source, first, panels.format, bytes, rounder}, is_quantized(panels.format));
  });
}

template <class Scalar>
WeightView pack_into(Scratch& scratch, const WeightView& source, Format format) {
  const std::span bytes = scratch.array<std::byte>(packed_bytes(format, source.inputs, source.outputs));
  const WeightView panels = panels_at(bytes.data(), format, source.arithmetic, source.inputs, source.outputs);
  fill_panels<Scalar>(panels, source, 0, scratch.workspace());
  return panels;
}

/// A matrix in panels, which copies share; or one that is lent, as its owner has it.
class Packed {
 public:
  Packed() = default;
  Packed(Format format, Arithmetic arithmetic, Index inputs, Index outputs, Arena& arena)
      : bytes_(arena.allocate(packed_bytes(format, inputs, outputs))),
        view_(panels_at(bytes_.data(), format, arithmetic, inputs, outputs)) {}
  explicit Packed(const WeightView& lent) : view_(lent) {}

  [[nodiscard]] const WeightView& view() const { return view_; }

  /// The same panels, whose codes were made with this conditioning.
  [[nodiscard]] Packed with(Conditioning conditioning) const {
    Packed conditioned = *this;
    conditioned.conditioning_ = Shared(std::move(conditioning));
    conditioned.view_.conditioning = &*conditioned.conditioning_;
    return conditioned;
  }

  /// Without the conditioning of its inputs, which others may share.
  [[nodiscard]] Index bytes() const { return bytes_.size() + (conditioning_ ? conditioning_->bytes() : 0); }

 private:
  Buffer bytes_;
  Shared<Conditioning> conditioning_;
  WeightView view_;
};

}  // namespace detail
}  // namespace gyre
