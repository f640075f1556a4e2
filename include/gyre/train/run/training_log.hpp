#pragma once

#include <array>
#include <charconv>
#include <filesystem>
#include <format>
#include <fstream>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <system_error>

#include "gyre/train/adamw.hpp"
#include "gyre/train/run/loss_curves.hpp"
#include "gyre/train/save.hpp"

namespace gyre {

/// One step of a run.
struct StepRecord {
  Index step = 0;  // from 1
  Loss loss = {};
  Update update = {};
  double seconds = 0;                          // without validating and saving
  std::optional<double> validation_loss = {};  // the cross-entropy after this step, if it was measured
};

namespace detail {

/// The curves of a run and, if it has a folder, its log.csv, which has a line as soon as a step is done.
class TrainingLog {
 public:
  static constexpr std::string_view kHeader =
      "step,loss,aux_loss,validation_loss,learning_rate,gradient_norm,tokens,tokens_per_second";

  [[nodiscard]] static bool is_at(const std::filesystem::path& path) {
    std::string line;
    return std::getline(std::ifstream(path, std::ios::binary), line) && line.contains(kHeader);
  }

  /// Keeps the lines that the file has for the first `steps`.
  void open(const std::filesystem::path& path, Index steps) {
    std::string kept = std::format("{}\n", kHeader);
    std::ifstream old(path, std::ios::binary);
    for (std::string line;
         std::getline(old, line) && !old.eof();) {  // a kill may have cut the last one short
      if (line.ends_with('\r')) line.pop_back();
      const auto [step, loss, aux, validation] = first_numbers(line);
      if (!step || *step > static_cast<double>(steps)) continue;
      kept.append(line) += '\n';
      plot(*step, loss, validation);
    }
    old.close();
    write_text(path, kept);
    path_ = path;
  }

  void add(const StepRecord& record) {
    const auto& [step, loss, update, seconds, validation] = record;
    plot(static_cast<double>(step), loss.cross_entropy, validation);
    if (path_.empty()) return;
    writing(path_, [&] {
      fill_file(path_, std::ios::app, [&](std::ostream& file) {
        file << std::format("{},{},{},{},{},{},{},{:.1f}\n", step, loss.cross_entropy, loss.aux,
                            validation ? std::format("{}", *validation) : "", update.learning_rate,
                            update.gradient_norm, loss.tokens, static_cast<double>(loss.tokens) / seconds);
      });
    });
  }

  std::array<Curve, 2> curves{Curve{"training"}, Curve{"validation"}};

 private:
  static std::array<std::optional<double>, 4> first_numbers(std::string_view line) {
    std::array<std::optional<double>, 4> numbers;
    for (auto&& [number, cell] : std::views::zip(numbers, line | std::views::split(','))) {
      double value = 0;
      if (std::from_chars(cell.data(), cell.data() + cell.size(), value).ec == std::errc{} &&
          is_finite(value))
        number = value;
    }
    return numbers;
  }

  void plot(double step, std::optional<double> loss, std::optional<double> validation) {
    if (loss) curves[0].points.push_back({step, *loss});
    if (validation) curves[1].points.push_back({step, *validation});
  }

  std::filesystem::path path_;
};

}  // namespace detail
}  // namespace gyre
