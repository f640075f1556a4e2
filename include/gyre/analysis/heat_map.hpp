#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <string>
#include <string_view>

#include "gyre/analysis/expert_load.hpp"
#include "gyre/analysis/xml.hpp"

namespace gyre {
namespace detail {

/// Draws layers down and experts across. Lengths are in pixels.
class HeatMap {
 public:
  HeatMap(const ExpertLoad& load, std::string_view title)
      : cell_width_(std::clamp(kGridWidth / (std::max)(load.most_experts(), Index{1}), Index{6}, Index{96})),
        cell_height_(cell_width_ >= kWideCell ? 28 : 16) {
    const Index bottom = kTop + std::ssize(load.layers) * cell_height_;
    const Index width = kMargin + (std::max)({kLeft + load.most_experts() * cell_width_, kLeft + Index{340},
                                              kMargin + 9 * std::ssize(title)});
    const Index height = bottom + 84;
    svg_ = std::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" )"
                       R"(viewBox="0 0 {0} {1}" font-family="sans-serif" font-size="12">)",
                       width, height) +
           '\n';
    box(0, 0, width, height, "white");
    text(kMargin, 30, R"(font-size="15" font-weight="bold")", escape_xml(title));
    text(kMargin, 50, kQuiet, std::format("Share of each router's choices, over {} tokens", load.tokens));
    draw_expert_axis(load.most_experts());
    for (std::size_t row = 0; row < load.layers.size(); ++row) {
      draw_layer(load.layers[row], kTop + static_cast<Index>(row) * cell_height_);
    }
    draw_legend(bottom + 34);
    svg_ += "</svg>\n";
  }

  [[nodiscard]] const std::string& str() const { return svg_; }

 private:
  static constexpr Index kMargin = 20;
  static constexpr Index kLeft = 84;
  static constexpr Index kTop = 88;
  static constexpr Index kGridWidth = 896;
  static constexpr Index kWideCell = 48;  // has room for its figure
  static constexpr const char* kQuiet = R"(fill="#555")";
  static constexpr const char* kCentred = R"(text-anchor="middle")";
  static constexpr const char* kRight = R"(text-anchor="end")";

  /// -1 at a quarter of an even share or less, 0 at an even share, 1 at four times that or more.
  static double heat(double relative_load) { return std::log2(std::clamp(relative_load, 0.25, 4.0)) / 2; }

  static std::string colour(double warmth) {
    using Rgb = std::array<double, 3>;
    constexpr Rgb kEven{243, 241, 236};
    const Rgb extreme = warmth < 0 ? Rgb{33, 102, 172} : Rgb{190, 55, 25};
    const auto channel = [&](std::size_t i) {
      return std::lround(std::lerp(kEven[i], extreme[i], std::abs(warmth)));
    };
    return std::format("rgb({},{},{})", channel(0), channel(1), channel(2));
  }

  void text(Index x, Index y, std::string_view style, std::string_view content) {
    svg_ += std::format(R"(<text x="{}" y="{}" {}>{}</text>)", x, y, style, content) + '\n';
  }

  void box(Index x, Index y, Index width, Index height, std::string_view fill,
           std::string_view content = "") {
    svg_ += std::format(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="{}">{}</rect>)", x, y, width,
                        height, fill, content) +
            '\n';
  }

  void draw_expert_axis(Index experts) {
    Index stride = 1;
    while (stride * cell_width_ < 28) stride *= 2;
    text(kLeft - 8, kTop - 8, kRight, "expert");
    for (Index expert = 0; expert < experts; expert += stride) {
      text(kLeft + expert * cell_width_ + cell_width_ / 2, kTop - 8, kCentred, std::to_string(expert));
    }
  }

  void draw_layer(const LayerLoad& layer, Index y) {
    const Index baseline = y + cell_height_ / 2 + 4;
    text(kLeft - 8, baseline, kRight, std::format("layer {}", layer.layer));
    for (Index expert = 0; expert < layer.experts(); ++expert) {
      const Index x = kLeft + expert * cell_width_;
      const double warmth = heat(layer.relative_load(expert));
      const std::string percent = std::format("{:.1f}%", 100 * layer.share(expert));
      box(x, y, cell_width_ - 1, cell_height_ - 1, colour(warmth),
          std::format("<title>layer {}, expert {}: {} tokens, {}</title>", layer.layer, expert,
                      layer.counts[to_size(expert)], percent));
      if (cell_width_ < kWideCell) continue;
      const char* style = std::abs(warmth) > 0.7 ? R"(text-anchor="middle" fill="white")" : kCentred;
      text(x + cell_width_ / 2, baseline, style, percent);
    }
  }

  void draw_legend(Index y) {
    constexpr Index kSwatch = 60;
    constexpr std::array kLabels{"&#8804; 1/4", "1/2", "1", "2", "&#8805; 4"};
    text(kLeft, y - 8, kQuiet, "Load, as a multiple of an even share");
    for (Index step = 0; step < std::ssize(kLabels); ++step) {
      box(kLeft + step * kSwatch, y, kSwatch - 1, 14, colour(static_cast<double>(step - 2) / 2));
      text(kLeft + step * kSwatch + kSwatch / 2, y + 30, kCentred, kLabels[to_size(step)]);
    }
  }

  Index cell_width_;
  Index cell_height_;
  std::string svg_;
};

}  // namespace detail

/// An SVG picture of the load: blue for idle experts, red for busy ones. `title` is plain UTF-8 text.
inline std::string heat_map_svg(const ExpertLoad& load, std::string_view title = "Expert load") {
  return detail::HeatMap(load, title).str();
}

}  // namespace gyre
