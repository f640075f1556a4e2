// benchmark_sampling MODEL
// The time to sample a token from MODEL's vocabulary, as a share of its decoding step on two threads.
// Flat logits are the hard case: no token can be ruled out early.
#include <chrono>
#include <iostream>
#include <print>
#include <random>
#include <utility>
#include <vector>

#include "gyre/analysis/throughput.hpp"
#include "gyre/gyre.hpp"

namespace {

double seconds_to_sample(const gyre::SamplingOptions& options, gyre::Index vocab_size, float deviation) {
  constexpr int kDraws = 200;
  std::mt19937 random;
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> logits(gyre::to_size(vocab_size));
  for (float& logit : logits) logit = normal(random);
  gyre::Sampler sampler(vocab_size, options);
  std::vector<gyre::Token> history;
  const auto start = std::chrono::steady_clock::now();
  while (history.size() < kDraws) history.push_back(sampler.sample(logits, history));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / kDraws;
}

}  // namespace

int main(int argc, char** argv) try {
  gyre::require(argc == 2, "usage: benchmark_sampling MODEL");
  gyre::ThreadPool pool(2);
  const auto model = gyre::load(argv[1], {.weights = gyre::Weights::q4, .pool = &pool});
  const double step =
      1 / gyre::measure_throughput(model, {.prompt = 0, .generate = 32, .pool = &pool}).decode;
  const std::vector<std::pair<const char*, gyre::SamplingOptions>> settings{
      {"greedy", {}},
      {"temperature", {.temperature = 1}},
      {"top-p 0.9", {.temperature = 1, .top_p = 0.9}},
      {"top-p 0.1", {.temperature = 1, .top_p = 0.1}},
      {"top-k 1000", {.temperature = 1, .top_k = 1000}},
      {"top-k 50000", {.temperature = 1, .top_k = 50000}},
      {"top-k 40, top-p 0.9, min-p 0.05, penalty",
       {.temperature = 1, .top_k = 40, .top_p = 0.9, .min_p = 0.05, .repetition_penalty = 1.1}}};
  std::println("A q4 decoding step takes {:.1f} ms.\n", step * 1e3);
  std::println("| settings | flat logits | logits of deviation 3 |\n|---|---|---|");
  for (const auto& [name, options] : settings) {
    std::print("| {}", name);
    for (const float deviation : {0.01F, 3.F}) {
      const double seconds = seconds_to_sample(options, model.config().vocab_size, deviation);
      std::print(" | {:.0f} µs, {:.1f}%", seconds * 1e6, 100 * seconds / step);
    }
    std::println(" |");
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
