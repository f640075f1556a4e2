// Prints, as JSON, the speed of a saved quantized model over that of its source rounded at load. The two take
// turns at every step, since separate runs differ by far more than they do.
#include <array>
#include <format>
#include <iostream>
#include <string>
#include <vector>

#include "gyre/generate/session.hpp"
#include "gyre/io/load.hpp"
#include "timing.hpp"

int main(int argc, char** argv) {
  using namespace gyre;
  if (argc != 4) {
    std::cerr << "usage: " << argv[0] << " SOURCE SAVED THREADS\n";
    return 2;
  }
  const std::array<std::filesystem::path, 2> paths{argv[1], argv[2]};
  ThreadPool pool(std::stoi(argv[3]));
  const LoadOptions options{.weights = Checkpoint(paths[1]).weights(), .pool = &pool};
  std::vector<Token> prompt(512);
  for (Token token = 0; Token& each : prompt) each = token++;

  std::vector<double> prompt_ratios;
  std::vector<double> decode_ratios;
  for (const std::size_t first : {0U, 1U, 0U, 1U}) {  // which is loaded first, and so lies where in memory
    std::vector<Session<float>> sessions;
    for (const std::size_t which : {first, 1 - first})
      sessions.emplace_back(load(paths[which], options), SessionOptions{&pool, {.format = CacheFormat::f16}});
    const auto ratio_of = [&](const auto& work) {
      std::array<double, 2> seconds{};
      for (const std::size_t i : {0U, 1U}) seconds[i] = benchmark::seconds_of([&] { work(sessions[i]); });
      return seconds[first] / seconds[1 - first];
    };
    for (int round = 0; round < 6; ++round) {
      for (const Token token : std::span(prompt).first(64))
        decode_ratios.push_back(ratio_of([&](Session<float>& session) { session.advance(token); }));
      for (Session<float>& session : sessions) session.rewind(0);
      prompt_ratios.push_back(ratio_of([&](Session<float>& session) { session.feed(prompt); }));
      for (Session<float>& session : sessions) session.rewind(0);
    }
  }
  std::cout << std::format("{{\"prompt\": {}, \"decode\": {}}}\n", benchmark::median(prompt_ratios),
                           benchmark::median(decode_ratios));
}
