// Times each public kernel beside plain Eigen, on one thread, and prints the worst ratio first.
//
//   benchmark_sweep [TEXT]    only the cases with TEXT in their name

#include <iomanip>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "gyre/kernels.hpp"
#include "gyre/kernels/weights/sources.hpp"
#include "gyre/layers/feed_forward.hpp"
#include "plain_eigen.hpp"
#include "timing.hpp"

namespace gyre::benchmark {
namespace {

/// Rows, the width of the input, and a third size that each kernel names.
struct Shape {
  Index rows;
  Index width;
  Index other;
};

class Sweep {
 public:
  explicit Sweep(std::string filter) : filter_(std::move(filter)) {}

  /// Starts the next case, and says whether it is wanted.
  bool begin(const std::string& kernel, Shape shape, const std::string& type) {
    name_ = kernel + " " + std::to_string(shape.rows) + "x" + std::to_string(shape.width) +
            (shape.other > 0 ? "x" + std::to_string(shape.other) : "") + " " + type;
    return name_.contains(filter_);
  }

  /// Both callables return the same matrix. `job` counts multiply-adds or, without products, numbers.
  template <class Ours, class Plain>
  void compare(Index job, const Ours& ours, const Plain& plain) {
    Matrix<float> our_result;
    Matrix<float> plain_result;
    const double our_first = seconds_of([&] { our_result = ours().template cast<float>(); });
    const double plain_first = seconds_of([&] { plain_result = plain().template cast<float>(); });
    require(our_result.isApprox(plain_result, 0.02F), "{}: the two results differ", name_);
    std::vector<double> our_turns;
    std::vector<double> plain_turns;
    for (int round = 0; round < kRounds; ++round) {
      our_turns.push_back(turn(ours, our_first));
      plain_turns.push_back(turn(plain, plain_first));
    }
    const Result result{name_, static_cast<double>(job), median(our_turns), median(plain_turns)};
    by_ratio_.emplace(result.plain_seconds / result.our_seconds, result);
  }

  void print() const {
    require(!by_ratio_.empty(), "no case has \"{}\" in its name", filter_);
    std::cout << "| case | gyre, us | Eigen, us | ratio | gyre, ns per unit of work |\n"
              << "| --- | ---: | ---: | ---: | ---: |\n"
              << std::fixed;
    for (const auto& [ratio, result] : by_ratio_) {
      std::cout << std::setprecision(2) << "| " << result.name << " | " << 1e6 * result.our_seconds << " | "
                << 1e6 * result.plain_seconds << " | " << ratio << "x | " << std::setprecision(3)
                << 1e9 * result.our_seconds / result.job << " |\n";
    }
  }

 private:
  static constexpr int kRounds = 3;

  struct Result {
    std::string name;
    double job;
    double our_seconds;
    double plain_seconds;
  };

  /// Seconds a call, over about a millisecond. A call long enough to hide its cold start is not repeated.
  template <class Call>
  static double turn(const Call& call, double first_seconds) {
    if (first_seconds > 0.1) return first_seconds;
    double seconds = 0;
    int calls = 0;
    for (int batch = 1; seconds < 1e-3; calls += batch, batch *= 2) {
      seconds += seconds_of([&] {
        for (int index = 0; index < batch; ++index) keep(call());
      });
    }
    return seconds / calls;
  }

  std::string filter_;
  std::string name_;
  std::multimap<double, Result> by_ratio_;
};

/// The cases of one scalar type and storage order. The shapes go from tiny to ten times the usual.
template <class Scalar, int Order>
struct Cases {
  using Sum = Wide<Scalar>;
  using Stored = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic, Order>;
  using Computed = Eigen::Matrix<Sum, Eigen::Dynamic, Eigen::Dynamic, Order>;

  Sweep& sweep;
  std::string type;
  Workspace workspace = Workspace();

  static Stored random(Index rows, Index cols, Sum scale = 1) {
    return Computed(scale * Computed::Random(rows, cols)).template cast<Scalar>();
  }

  /// Eigen's arithmetic on halves is so slow that a user would convert them.
  static decltype(auto) wide(const Stored& x) { return x.template cast<Sum>().eval(); }
  static Stored narrow(Computed x) {
    if constexpr (Half<Scalar>)
      return x.template cast<Scalar>();
    else
      return x;
  }

  /// other: outputs.
  void linear(Shape shape) {
    const bool alone = sweep.begin("linear", shape, type);
    if (!alone && !sweep.begin("Linear::apply", shape, type)) return;
    const Stored x = random(shape.rows, shape.width);
    const Stored weight = random(shape.other, shape.width);
    const Index job = x.size() * shape.other;
    if (alone) {
      sweep.compare(
          job, [&] { return gyre::linear(x, weight); },
          [&] { return narrow(plain::linear(wide(x), wide(weight))); });
    }
    if (!sweep.begin("Linear::apply", shape, type)) return;
    const auto packed = Linear<Sum>::from_out_in(weight);
    const Computed wide_weight = wide(weight);
    Stored out(shape.rows, shape.other);
    const auto apply = [&]() -> const Stored& {
      packed.apply(x, out, workspace);
      return out;
    };
    sweep.compare(job, apply, [&] { return narrow(plain::linear(wide(x), wide_weight)); });
  }

  /// other: the hidden width, of a pool half as wide again.
  void swiglu(Shape shape) {
    if (!sweep.begin("budget_swiglu", shape, type)) return;
    const Index pool = shape.other * 3 / 2;
    const Index budget = 3 * shape.width * shape.other;
    const Stored x = random(shape.rows, shape.width);
    const Stored gate = random(shape.width, pool, 0.125);
    const Stored value = random(shape.width, pool, 0.125);
    const Stored out = random(pool, shape.width, 0.125);
    sweep.compare(
        shape.rows * budget,
        [&] { return budget_swiglu(x, gate, value, out, static_cast<double>(budget)).output; },
        [&] { return narrow(plain::swiglu(wide(x), wide(gate), wide(value), wide(out), shape.other)); });
  }

  /// other: head_dim.
  void row_by_row(Shape shape) {
    const Stored x = random(shape.rows, shape.width);
    const Stored gain = random(1, shape.width);
    if (sweep.begin("rms_norm", {shape.rows, shape.width, 0}, type)) {
      sweep.compare(
          x.size(), [&] { return rms_norm(x, gain); },
          [&] { return narrow(plain::rms_norm(wide(x), wide(gain))); });
    }
    if (sweep.begin("softmax", {shape.rows, shape.width, 0}, type)) {
      sweep.compare(x.size(), [&] { return softmax(x); }, [&] { return narrow(plain::softmax(wide(x))); });
    }
    if (sweep.begin("rope", shape, type)) {
      sweep.compare(
          x.size(), [&] { return rope(x, shape.other, 0, {.pairs = RopePairs::halves}); },
          [&] { return narrow(plain::rope(wide(x), shape.other)); });
    }
  }

  /// width: experts; other: k.
  void route(Shape shape) {
    if (!sweep.begin("route", shape, type)) return;
    const Stored scores = random(shape.rows, shape.width);
    sweep.compare(
        scores.size(), [&] { return gyre::route(scores, shape.other, true).weights; },
        [&] { return reference::route(scores.template cast<Sum>(), shape.other, true).weights; });
  }

  /// other: head_dim.
  void attention(Shape shape) {
    if (!sweep.begin("causal_attention", shape, type)) return;
    const Stored q = random(shape.rows, shape.width);
    const Stored k = random(shape.rows, shape.width);
    const Stored v = random(shape.rows, shape.width);
    sweep.compare(
        q.size() * shape.rows, [&] { return causal_attention(q, k, v, shape.other); },
        [&] { return narrow(plain::attention(wide(q), wide(k), wide(v), shape.other)); });
  }

  /// One token. rows: the positions that it sees; other: head_dim.
  void cached_attention(Shape shape) {
    if (!sweep.begin("cached_attention", shape, type)) return;
    const Stored token = random(1, shape.width);
    Computed keys = wide(random(shape.rows, shape.width));
    keys.bottomRows(1) = wide(token);
    const Computed values = keys;
    KvCache<Sum> cache(shape.width / shape.other, shape.other);
    cache.append(keys, values, workspace);
    const auto step = [&] {
      cache.truncate(shape.rows - 1);
      return causal_attention(token, token, token, cache);
    };
    sweep.compare(2 * keys.size(), step,
                  [&] { return narrow(plain::attention(wide(token), keys, values, shape.other)); });
  }

  void run() {
    for (const Shape shape : {Shape{1, 4, 4},
                              {4, 5, 3},
                              {3, 16, 8},
                              {1, 32, 32},
                              {7, 131, 67},
                              {1, 512, 1365},
                              {16, 512, 1365},
                              {64, 512, 1365},
                              {640, 512, 1365}}) {
      linear(shape);
      swiglu(shape);
    }
    for (const Shape shape : {Shape{1, 4, 4}, {7, 130, 26}, {1, 512, 64}, {256, 512, 64}, {2560, 512, 64}})
      row_by_row(shape);
    for (const Shape shape : {Shape{1, 4, 2}, {7, 13, 3}, {512, 4, 2}, {512, 64, 8}, {5120, 64, 8}})
      route(shape);
    for (const Shape shape : {Shape{2, 4, 4}, {5, 16, 8}, {37, 78, 26}, {128, 256, 64}, {1280, 256, 64}})
      attention(shape);
    for (const Shape shape : {Shape{2, 4, 4}, {5, 16, 8}, {37, 78, 26}, {1638, 128, 64}, {16384, 128, 64}})
      cached_attention(shape);
  }
};

/// A sparse layer, 8 experts of 64 a token. other: an expert's width.
void sweep_experts(Sweep& sweep, Shape shape) {
  if (!sweep.begin("FeedForward, 64 experts", shape, "float row-major")) return;
  using M = Matrix<float>;
  const FfnConfig config{.widths = std::vector<Index>(64, shape.other),
                         .activation = Activation::relu,
                         .top_k = 8,
                         .renormalize = true};
  const M x = M::Random(shape.rows, shape.width);
  const M router = M::Random(config.experts(), shape.width) / 8;
  NamedMatrices<float> named{{"router.weight", router}};
  std::vector<M> ups;
  std::vector<M> downs;
  for (Index expert = 0; expert < config.experts(); ++expert) {
    const std::string prefix = "experts." + std::to_string(expert);
    named[prefix + ".up.weight"] = ups.emplace_back(M::Random(shape.other, shape.width));
    named[prefix + ".down.weight"] = downs.emplace_back(M::Random(shape.width, shape.other));
  }
  WeightReader<float> weights(named_weights(named));
  const FeedForward<float> layer(config, shape.width, weights);
  Workspace workspace;
  M out(shape.rows, shape.width);
  const auto apply = [&]() -> const M& {
    layer.apply(x, out, workspace);
    return out;
  };
  sweep.compare(2 * x.size() * shape.other * config.top_k, apply,
                [&] { return plain::experts(x, router, ups, downs, config.top_k); });
}

void sweep_all(Sweep& sweep) {
  Cases<float, Eigen::RowMajor> usual{sweep, "float row-major"};
  usual.run();
  usual.attention({16384, 64, 64});  // seconds in plain Eigen, so for one type only
  Cases<float, Eigen::ColMajor>{sweep, "float col-major"}.run();
  Cases<double, Eigen::RowMajor>{sweep, "double row-major"}.run();
  Cases<double, Eigen::ColMajor>{sweep, "double col-major"}.run();
  Cases<Eigen::half, Eigen::RowMajor>{sweep, "half row-major"}.run();
  Cases<Eigen::half, Eigen::ColMajor>{sweep, "half col-major"}.run();
  for (const Index rows : {1, 128, 1280}) sweep_experts(sweep, {rows, 256, 128});
}

}  // namespace
}  // namespace gyre::benchmark

int main(int argc, char** argv) try {
  gyre::benchmark::Sweep sweep(argc > 1 ? argv[1] : "");
  gyre::benchmark::sweep_all(sweep);
  sweep.print();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
