#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <format>
#include <iostream>
#include <string>
#include <string_view>
#include <utility>

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

namespace gyre::cli {

enum class Stream { input, output, error };

inline bool is_terminal(Stream stream) { return isatty(static_cast<int>(stream)) != 0; }

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// A line on standard error, if that is a terminal and the work is slow. It is wiped when the work ends.
/// Pass `std::ref(bar)` as a progress callback.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label, int cells = 30) : label_(std::move(label)), cells_(cells) {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { wipe(); }

  /// Never cancels.
  bool operator()(std::int64_t done, std::int64_t total, std::string_view note = "") {
    if (done >= total) {
      wipe();
    } else if (is_due()) {
      const auto filled = static_cast<std::size_t>(done * cells_ / total);
      draw(std::format("[{:.<{}}] {}%{}{}", std::string(filled, '#'), cells_, done * 100 / total,
                       note.empty() ? "" : "  ", note));
    }
    return true;
  }

  /// For work of unknown size: shows how much is done.
  void count(std::string_view done) {
    if (is_due()) draw(done);
  }

  void wipe() {
    if (drawn_ > 0) std::cerr << '\r' + std::string(std::exchange(drawn_, 0), ' ') + '\r';
  }

 private:
  [[nodiscard]] bool is_due() const { return on_terminal_ && stopwatch_.seconds() >= next_draw_; }

  void draw(std::string_view state) {
    const std::string line = std::format("{} {}", label_, state);
    drawn_ = (std::max)(drawn_, line.size());
    std::cerr << std::format("\r{:{}}", line, drawn_);
    next_draw_ = stopwatch_.seconds() + 0.1;
  }

  std::string label_;
  int cells_;
  bool on_terminal_ = is_terminal(Stream::error);
  Stopwatch stopwatch_;
  double next_draw_ = 0.3;  // seconds
  std::size_t drawn_ = 0;   // characters
};

}  // namespace gyre::cli
