#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <format>
#include <ranges>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/analysis/xml.hpp"
#include "gyre/core/types.hpp"

namespace gyre {

/// A loss over the steps of a run.
struct Curve {
  struct Point {
    double step;
    double loss;
  };
  std::string name;
  std::vector<Point> points = {};  // in the order of their steps
};

namespace detail {

/// The means of consecutive points, so that there are few enough to draw.
inline std::vector<Curve::Point> thinned(std::span<const Curve::Point> points) {
  constexpr Index kMostPoints = 200;
  std::vector<Curve::Point> means;
  for (const auto some :
       points | std::views::chunk((std::max)(divide_up(std::ssize(points), kMostPoints), Index{1}))) {
    Curve::Point& mean = means.emplace_back(0, 0);
    for (const auto [step, loss] : some) {
      mean.step += step / static_cast<double>(some.size());
      mean.loss += loss / static_cast<double>(some.size());
    }
  }
  return means;
}

/// A range of values in round ticks, and the pixels that it spans.
struct Axis {
  Axis(double least, double most, double smallest_tick, double from_pixel, double to_pixel)
      : from(from_pixel), to(to_pixel) {
    const double rough = (std::max)((most - least) / 8, smallest_tick);
    const double power = std::pow(10, std::floor(std::log10(rough)));
    tick = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
    low = std::floor(least / tick) * tick;
    ticks = (std::max)(static_cast<int>(std::ceil((most - low) / tick)), 1);
  }

  [[nodiscard]] double pixel(double value) const {
    return from + (value - low) / (ticks * tick) * (to - from);
  }

  double from, to, tick, low;
  int ticks;
};

}  // namespace detail

/// An SVG picture. The losses of the first tenth of the steps may lie above it, so that the rest can be told
/// apart.
inline std::string loss_curves_svg(std::span<const Curve> curves, std::string_view title) {
  // Okabe and Ito's colours, which the colour-blind tell apart.
  constexpr std::array kColours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#000000", "#56b4e9"};
  std::vector<std::vector<Curve::Point>> lines;
  double steps = 1;
  for (const Curve& curve : curves) {
    lines.push_back(detail::thinned(curve.points));
    if (!curve.points.empty()) steps = (std::max)(steps, curve.points.back().step);
  }
  std::vector<double> shown;
  for (const auto [step, loss] : lines | std::views::join) {
    if (step >= steps / 10) shown.push_back(loss);
  }
  const auto [least, most] = shown.empty() ? std::ranges::minmax({0.0, 1.0}) : std::ranges::minmax(shown);
  const detail::Axis x(0, steps, 1, 64, 640);
  const detail::Axis y(least, most, 1e-4 * (std::max)(most, 1.0), 370, 50);

  std::string svg =
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="780" height="420" viewBox="0 0 780 420" )"
      R"(font-family="sans-serif" font-size="12">)"
      "\n"
      R"(<rect width="780" height="420" fill="white"/>)"
      "\n";
  const auto text = [&](double left, double baseline, std::string_view style, std::string_view words) {
    svg += std::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", left, baseline, style,
                       detail::escape_xml(words));
  };
  const auto path = [&](std::string_view colour, double width, std::string_view points) {
    svg += std::format("<path d=\"M{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"{}\"/>\n", points, colour,
                       width);
  };
  text(20, 28, R"(font-size="15" font-weight="bold")", title);
  text((x.from + x.to) / 2, 408, R"(text-anchor="middle")", "step");
  text(-(y.from + y.to) / 2, 18, R"svg(text-anchor="middle" transform="rotate(-90)")svg",
       "loss, in nats a token");
  for (int i = 0; i <= x.ticks; ++i)
    text(x.pixel(i * x.tick), y.from + 18, R"(text-anchor="middle")", std::format("{:.0f}", i * x.tick));
  for (int i = 0; i <= y.ticks; ++i) {
    const double value = y.low + i * y.tick;
    path("#e3e3e3", 1, std::format("{} {:.1f}H{}", x.from, y.pixel(value), x.to));
    text(x.from - 8, y.pixel(value) + 4, R"(text-anchor="end")", std::format("{:.5g}", value));
  }
  for (std::size_t i = 0; i < curves.size(); ++i) {
    const double height = y.to + 20 * static_cast<double>(i);
    path(kColours.at(i % kColours.size()), 3, std::format("{} {}h18", x.to + 16, height));
    text(x.to + 40, height + 4, "", curves[i].name);
  }
  // A nested picture clips what it holds.
  svg +=
      std::format("<svg y=\"{0}\" height=\"{1}\" viewBox=\"0 {0} 780 {1}\">\n", y.to - 2, y.from - y.to + 4);
  for (std::size_t i = 0; i < lines.size(); ++i) {
    std::string points;
    for (const auto [step, loss] : lines[i])
      points += std::format(" {:.1f} {:.1f}", x.pixel(step), y.pixel(loss));
    if (!points.empty())
      path(kColours.at(i % kColours.size()), 1.6, points + (lines[i].size() == 1 ? "h-4" : ""));
  }
  return svg + "</svg>\n</svg>\n";
}

}  // namespace gyre
