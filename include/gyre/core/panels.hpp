#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "gyre/core/conditioning.hpp"
#include "gyre/core/format.hpp"
#include "gyre/core/types.hpp"

// How packed weights lie in memory. The layout is the same for every instruction set.
//
// A matrix is cut into panels of 64 outputs; the last may be narrower, in steps of 16. A float panel is
// [in][width], so that a product reads it once from start to end. A bfloat16 panel is uint32 [in / 2][width],
// two inputs in each word, with zeros up to a multiple of 32 inputs.
//
// A quantized panel is a list of groups of up to 256 inputs, in blocks of 64 that are rotated: by kSigns, and
// then by a Hadamard transform. Inputs are rotated alike, which keeps every product and spreads outliers over
// the block.
//   group     bf16 scale[64], then its blocks;  weight = scale * (byte - 128)
//   q8 block  uint32 [16][width]: the bytes of four inputs in each word
//   q6 block  uint32 [12][width]: three words for 16 inputs. The top six bits of their bytes are those of the
//             first 12; the low two bits, the first word's highest, are those of the last four.
//   q4 block  uint16 grid[64], then uint32 [8][width]: the codes of eight inputs in each word, the first four
//             in the low nibbles. Each half of the block has one byte of grid, which maps its codes to bytes.

namespace gyre::detail {

inline constexpr Index kPanelWidth = 64;
inline constexpr Index kWidthStep = 16;
inline constexpr Index kPairBlock = 32;  // the bfloat16 inputs that a matrix unit takes at once
inline constexpr Index kBlock = 64;
inline constexpr Index kGroup = 256;
inline constexpr Index kHeaderBytes = 2 * kPanelWidth;  // the scales of a group, or the grids of a block

/// Without these, the Hadamard transform would gather a block's mean into one spike. They spread it evenly.
alignas(64) inline constexpr auto kSigns = [] {
  std::array<float, kBlock> signs{};
  for (unsigned i = 0; i < kBlock; ++i) signs[i] = std::popcount(i / 8 & i % 8) % 2 == 0 ? 1 : -1;
  return signs;
}();

/// How a quantized format's codes stand for the bytes that the tile multiplies.
struct CodeTraits {
  Index bits;
  bool has_grids;  // else a code is the top bits of its byte

  /// Of one output in one block.
  [[nodiscard]] constexpr Index words() const { return kBlock * bits / 32; }
  [[nodiscard]] constexpr Index header_bytes() const { return has_grids ? kHeaderBytes : 0; }
};

constexpr CodeTraits traits_of(Format format) {
  return format == Format::q8   ? CodeTraits{8, false}
         : format == Format::q6 ? CodeTraits{6, false}
                                : CodeTraits{4, true};
}

constexpr Index block_bytes(Format format, Index width) {
  return traits_of(format).header_bytes() + traits_of(format).words() * 4 * width;
}

/// The bytes that `depth` inputs take in a panel of this width.
constexpr Index panel_bytes(Format format, Index depth, Index width) {
  if (format == Format::bf16) depth = round_up(depth, kPairBlock);
  if (!is_quantized(format)) return depth * width * element_bytes(format);
  return divide_up(depth, kGroup) * kHeaderBytes + divide_up(depth, kBlock) * block_bytes(format, width);
}

/// The padded width of the panel that starts at output `first`.
constexpr Index panel_width(Index outputs, Index first) {
  return (std::min)(kPanelWidth, round_up(outputs - first, kWidthStep));
}

constexpr Index packed_bytes(Format format, Index inputs, Index outputs) {
  const Index whole = outputs / kPanelWidth;
  const Index rest = outputs % kPanelWidth;
  return whole * panel_bytes(format, inputs, kPanelWidth) +
         (rest > 0 ? panel_bytes(format, inputs, panel_width(rest, 0)) : 0);
}

/// Where a weight lies: in panels, or in the caller's matrix with one of its two indices contiguous.
enum class Layout { panels, outputs_contiguous, inputs_contiguous };

/// Weights [inputs, outputs] that someone else owns.
struct WeightView {
  const std::byte* data = nullptr;
  Format format = Format::f32;
  Layout layout = Layout::panels;
  Index inputs = 0;
  Index outputs = 0;
  Index stride = 0;  // elements from one value of the other index to the next, in the first panel
  Arithmetic arithmetic = Arithmetic::exact;
  const Conditioning* conditioning = nullptr;  // which quantized weights may have

  [[nodiscard]] GYRE_INLINE const InputConditioning* input_conditioning() const {
    return conditioning != nullptr ? &*conditioning->inputs : nullptr;
  }

  [[nodiscard]] GYRE_INLINE bool in_pairs() const {
    return format == Format::bf16 && layout == Layout::panels;
  }

  /// Not in panels: the same numbers with inputs and outputs exchanged.
  [[nodiscard]] WeightView transposed() const {
    const bool by_input = layout == Layout::outputs_contiguous;
    return {data,      format, by_input ? Layout::inputs_contiguous : Layout::outputs_contiguous,
            outputs,   inputs, stride,
            arithmetic};
  }

  /// Not in panels: up to `depth` inputs from `in` on, by up to `width` outputs from `out` on.
  [[nodiscard]] WeightView block(Index in, Index depth, Index out, Index width) const {
    WeightView part = *this;
    const bool by_input = layout == Layout::outputs_contiguous;
    part.data += (by_input ? in * stride + out : out * stride + in) * element_bytes(format);
    part.inputs = (std::min)(depth, inputs - in);
    part.outputs = (std::min)(width, outputs - out);
    return part;
  }

  /// In panels: the weights from input `in`, the first of a group, of the panel that starts at output `out`.
  [[nodiscard]] GYRE_INLINE const std::byte* panel_at(Index in, Index out) const {
    return data + out / kPanelWidth * panel_bytes(format, inputs, kPanelWidth) +
           panel_bytes(format, in, panel_width(outputs, out));
  }

  /// In quantized panels: the block that starts at input `in`.
  [[nodiscard]] GYRE_INLINE const std::byte* block_at(Index in, Index out) const {
    return panel_at(in - in % kGroup, out) + kHeaderBytes +
           in % kGroup / kBlock * block_bytes(format, panel_width(outputs, out));
  }
};

/// Up to 256 inputs of one row, rotated and rounded for a product with quantized weights.
struct alignas(64) InputGroup {
  std::int8_t codes[kGroup];
  std::int16_t totals[kGroup / 32];  // of each 32 codes, which share a q4 grid
  float scale;
  std::int32_t offset;  // starts the integer sum; takes the 128 back out of the weights' bytes
  float common;         // in a row's first group: the row's product with a common row, if there is one
};

}  // namespace gyre::detail
