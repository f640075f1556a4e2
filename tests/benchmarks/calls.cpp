// Times the library calls that `gyre bench` does not make, and prints their median tokens/s as JSON.

#include <iostream>
#include <string>
#include <vector>

#include "gyre/io/load.hpp"
#include "gyre/kernels/swiglu.hpp"
#include "timing.hpp"

namespace {

using gyre::Index;
using gyre::benchmark::keep;
using Matrix = gyre::Matrix<float>;

constexpr const char* kUsage =
    "usage: benchmark_calls THREADS REPEATS swiglu ROWS WIDTH HIDDEN POOL_WIDTH\n"
    "       benchmark_calls THREADS REPEATS padded MODEL BATCH PADDING VISIBLE\n";

template <class Call>
void print_rate(Index tokens, Index repeats, const Call& call) {
  call();  // to warm up
  std::vector<double> seconds(gyre::to_size(repeats));
  for (double& run : seconds) run = gyre::benchmark::seconds_of(call);
  std::cout << R"({"rate": )" << static_cast<double>(tokens) / gyre::benchmark::median(seconds) << "}\n";
}

// On the caller's row-major matrices, with nothing packed or kept between calls.
void time_swiglu(gyre::ThreadPool& pool, Index repeats, Index rows, Index width, Index hidden,
                 Index pool_width) {
  const Matrix x = Matrix::Random(rows, width);
  const Matrix gate = Matrix::Random(width, pool_width) / 30;
  const Matrix value = Matrix::Random(width, pool_width) / 30;
  const Matrix out = Matrix::Random(pool_width, width) / 30;
  const auto budget = static_cast<double>(3 * width * hidden);
  print_rate(rows, repeats, [&] { keep(gyre::budget_swiglu(x, gate, value, out, budget, &pool)); });
}

// All logits of a batch that is padded on the left. Only visible tokens count.
void time_padded(gyre::ThreadPool& pool, Index repeats, const std::filesystem::path& folder, Index batch,
                 Index padding, Index visible) {
  const auto model = gyre::load(folder, {.pool = &pool});
  gyre::TokenMatrix ids(batch, padding + visible);
  for (Index index = 0; index < ids.size(); ++index) {
    ids(index) = static_cast<gyre::Token>(index * 7919 % model.config().vocab_size);
  }
  gyre::Workspace workspace(&pool);
  gyre::ForwardOptions<float> options{.mask = gyre::Mask::Ones(ids.rows(), ids.cols()),
                                      .workspace = &workspace};
  options.mask.leftCols(padding).setZero();
  print_rate(batch * visible, repeats, [&] { keep(model.forward(ids, options)); });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  gyre::require(words.size() == 7 && (words[2] == "swiglu" || words[2] == "padded"), "unknown arguments");
  const auto number = [&](std::size_t index) {
    const int value = std::stoi(words[index]);
    gyre::require_in_range(value, 1, gyre::kMaxWidth, "an argument");
    return value;
  };
  gyre::ThreadPool pool(number(0));
  if (words[2] == "swiglu") {
    time_swiglu(pool, number(1), number(3), number(4), number(5), number(6));
  } else {
    time_padded(pool, number(1), words[3], number(4), number(5), number(6));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n' << kUsage;
  return 1;
}
