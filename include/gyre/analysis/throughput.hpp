#pragma once

#include <algorithm>
#include <chrono>
#include <random>
#include <ranges>
#include <span>
#include <vector>

#include "gyre/analysis/windows.hpp"
#include "gyre/generate/session.hpp"
#include "gyre/model/encoder/encoder.hpp"

namespace gyre {

/// The work that `measure_throughput` times.
struct ThroughputOptions {
  Index prompt = 512;       // tokens of each sequence in one pass; 0 skips it
  Index generate = 64;      // decoding steps; 0 skips them
  Index depth = 0;          // tokens already cached when decoding starts
  Index batch = 1;          // sequences
  bool all_logits = false;  // of the prompt, rather than only its last position's
  Index repeats = 5;        // timed runs, after one to warm up
  CacheFormat cache = CacheFormat::full;
  ThreadPool* pool = nullptr;
  TokenProgress progress = {};  // called between runs; cancelling leaves the remaining figures 0
};

/// Median tokens per second over the whole batch; 0 for a part that was skipped.
struct Throughput {
  double prompt = 0;
  double decode = 0;
};

namespace detail {

inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// The same in every run.
inline std::vector<Token> tokens_to_time(Index count, Index vocab_size) {
  std::minstd_rand random;
  std::vector<Token> tokens(to_size(count));
  for (Token& token : tokens) token = static_cast<Token>(random() % to_size(vocab_size));
  return tokens;
}

inline double seconds_of(CallableRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Runs a model on random tokens, reusing caches, scratch and output, so only the model is timed.
template <class Scalar>
class ThroughputMeter {
 public:
  ThroughputMeter(const Transformer<Scalar>& model, const ThroughputOptions& options)
      : model_(model),
        options_(options),
        length_((std::max)(options.prompt, options.generate > 0 ? options.depth + options.generate : 0)),
        caches_(model.make_cache(options.batch, {.format = options.cache, .capacity = length_})),
        workspace_(options.pool),
        tokens_(tokens_to_time(options.batch * length_, model.config().vocab_size)),
        segments_(to_size(options.batch)),
        logits_(options.batch * (options.all_logits ? (std::max)(options.prompt, Index{1}) : 1),
                model.config().vocab_size) {}

  Throughput measure() {
    Throughput result;
    result.prompt =
        median_rate(0, options_.prompt, options_.prompt, options_.all_logits ? options_.prompt : 1);
    result.decode = median_rate(options_.depth, options_.generate, 1, 1);
    return result;
  }

 private:
  /// Feeds each sequence its tokens from `first` on, and computes the logits of the last `outputs`.
  void step(Index first, Index count, Index outputs) {
    for (std::size_t row = 0; row < segments_.size(); ++row) {
      const auto sequence = std::span(tokens_).subspan(row * to_size(length_));
      segments_[row] = {&caches_[row], sequence.subspan(to_size(first), to_size(count)), outputs};
    }
    model_.step(segments_, view_of(logits_.data(), options_.batch * outputs, logits_.cols()), workspace_);
  }

  /// The rate of `count` tokens, fed `stride` at a time after `depth` cached ones.
  double median_rate(Index depth, Index count, Index stride, Index outputs) {
    if (count == 0 || cancelled_) return 0;
    for (auto& cache : caches_) cache.clear();
    if (depth > 0) step(0, depth, 0);
    std::vector<double> rates;
    for (Index run = 0; run <= options_.repeats; ++run) {
      for (auto& cache : caches_) cache.truncate(depth);
      step(depth, 0, 0);  // in which a recurrent state catches up
      const double seconds = seconds_of([&] {
        for (Index fed = 0; fed < count; fed += stride) step(depth + fed, stride, outputs);
      });
      require_finite_outputs(logits_.topRows(options_.batch * outputs));
      if (run > 0) rates.push_back(static_cast<double>(options_.batch * count) / seconds);
      done_ += options_.batch * count;
      const Index total = options_.batch * (options_.prompt + options_.generate) * (options_.repeats + 1);
      cancelled_ = options_.progress && !options_.progress(done_, total);
      if (cancelled_) return 0;
    }
    return median(std::move(rates));
  }

  const Transformer<Scalar>& model_;
  const ThroughputOptions& options_;
  Index length_;  // of each sequence
  Cache<Scalar> caches_;
  Workspace workspace_;
  std::vector<Token> tokens_;  // [batch, length_]
  std::vector<Segment<Scalar>> segments_;
  Matrix<Scalar> logits_;
  Index done_ = 0;
  bool cancelled_ = false;
};

}  // namespace detail

inline void validate(const ThroughputOptions& options) {
  constexpr Index kMaxTokens = Index{1} << 20;
  require_in_range(options.prompt, 0, kMaxTokens, "prompt");
  require_in_range(options.generate, 0, kMaxTokens, "generate");
  require_in_range(options.depth, 0, kMaxTokens, "depth");
  require_in_range(options.batch, 1, 4096, "batch");
  require_in_range(options.repeats, 1, kMaxTokens, "repeats");
}

/// Times prompt processing and decoding. Each decoding step computes all its logits, and none is sampled.
template <class Scalar>
Throughput measure_throughput(const Transformer<Scalar>& model, const ThroughputOptions& options = {}) {
  validate(options);
  return detail::ThroughputMeter<Scalar>(model, options).measure();
}

/// Times the hidden states of `batch` sequences of `prompt` tokens. An encoder does not decode.
template <class Scalar>
Throughput measure_throughput(const Encoder<Scalar>& model, const ThroughputOptions& options = {}) {
  validate(options);
  if (options.prompt == 0) return {};
  const std::vector tokens =
      detail::tokens_to_time(options.batch * options.prompt, model.config().vocab_size);
  std::vector<EncoderInput> inputs;
  for (const auto sequence : tokens | std::views::chunk(options.prompt)) inputs.push_back({sequence});
  const auto check = [](Index /*input*/, View<const Scalar> hidden) {
    detail::require_finite_outputs(hidden.topRows(1));
  };
  Workspace workspace(options.pool);
  const Index count = std::ssize(tokens);
  std::vector<double> rates;
  for (Index run = 0; run <= options.repeats; ++run) {
    const double seconds = detail::seconds_of([&] { model.encode(inputs, workspace, check); });
    if (run > 0) rates.push_back(static_cast<double>(count) / seconds);
    if (options.progress && !options.progress((run + 1) * count, (options.repeats + 1) * count)) return {};
  }
  return {.prompt = detail::median(std::move(rates))};
}

}  // namespace gyre
