#pragma once

#include <cstring>
#include <string_view>
#include <vector>

#include "gyre/core/panels.hpp"

// A file holds a quantized matrix row by row, in a tensor for each kind of number: a plane. This is all that
// knows both those and the panels.

namespace gyre::detail {

// The tensors of a conditioning, by what follows their matrix's name.
inline constexpr const char* kInputScales = ".input_scales";
inline constexpr const char* kInputMeans = ".input_means";
inline constexpr const char* kCommonRow = ".common_row";
inline constexpr const char* kShares = ".shares";
inline constexpr const char* kOffsets = ".offsets";

/// A row of it is some items. In a panel, the same item of all its rows lies side by side.
struct Plane {
  enum class Kind { codes, scales, grids };

  Kind kind;
  const char* suffix;
  std::string_view type;  // in safetensors
  Index items;
  Index item_bytes;

  [[nodiscard]] Index row_bytes() const { return items * item_bytes; }
  [[nodiscard]] Index columns() const { return type == "U8" ? row_bytes() : items; }

  /// How many items of a row follow each other in a panel: those of a block's codes, and else one.
  [[nodiscard]] Index run_length(Format format) const {
    return kind == Kind::codes ? traits_of(format).words() : 1;
  }

  /// Where a run starts in the panel of the outputs from `first` on.
  [[nodiscard]] const std::byte* run_at(const WeightView& panels, Index first, Index run) const {
    if (kind == Kind::scales) return panels.panel_at(run * kGroup, first);
    return panels.block_at(run * kBlock, first) +
           (kind == Kind::codes ? traits_of(panels.format).header_bytes() : 0);
  }
};

inline std::vector<Plane> planes_of(Format format, Index inputs) {
  const Index blocks = divide_up(inputs, kBlock);
  std::vector<Plane> planes{{Plane::Kind::codes, "", "U8", blocks * traits_of(format).words(), 4},
                            {Plane::Kind::scales, ".scales", "BF16", divide_up(inputs, kGroup), 2}};
  if (traits_of(format).has_grids) planes.push_back({Plane::Kind::grids, ".grids", "U8", blocks, 2});
  return planes;
}

template <std::size_t Bytes>
void copy_items(const std::byte* from, Index from_step, std::byte* to, Index to_step, Index count) {
  GYRE_UNROLL
  for (Index item = 0; item < count; ++item) std::memcpy(to + item * to_step, from + item * from_step, Bytes);
}

enum class Direction { into_panels, into_rows };

/// Copies `count` rows of a plane, those of the outputs from `first` on, which starts a panel.
inline void copy_plane(const Plane& plane, const WeightView& panels, Index first, Index count,
                       std::byte* rows, Direction direction) {
  const auto copy = plane.item_bytes == 4 ? copy_items<4> : copy_items<2>;
  const Index length = plane.run_length(panels.format);
  for (Index done = 0; done < count; done += kPanelWidth) {
    const Index height = (std::min)(kPanelWidth, count - done);
    const Index item_stride = panel_width(panels.outputs, first + done) * plane.item_bytes;
    std::byte* in_rows = rows + done * plane.row_bytes();
    for (Index run = 0; run < plane.items / length; ++run) {
      auto* in_panel =
          const_cast<std::byte*>(plane.run_at(panels, first + done, run));  // the caller owns them
      for (Index item = 0; item < length; ++item, in_panel += item_stride, in_rows += plane.item_bytes) {
        direction == Direction::into_panels
            ? copy(in_rows, plane.row_bytes(), in_panel, plane.item_bytes, height)
            : copy(in_panel, plane.item_bytes, in_rows, plane.row_bytes(), height);
      }
    }
  }
}

/// Whole panels' rows, as many as stay in the second-level cache.
inline Index rows_at_once(const Plane& plane) {
  return divide_up(Index{1} << 11, plane.row_bytes()) * kPanelWidth;
}

}  // namespace gyre::detail
