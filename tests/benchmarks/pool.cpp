// What a thread pool costs when it cannot help: while idle, and with 8 threads on one core. Linux only.

#include <sched.h>

#include <chrono>
#include <ctime>
#include <iomanip>
#include <iostream>
#include <thread>
#include <vector>

#include "gyre/core/workspace.hpp"
#include "timing.hpp"

namespace gyre::benchmark {
namespace {

constexpr int kThreads = 8;

/// Out of line, so that both sides time the same copy: the speed of so tight a loop depends on its alignment.
[[gnu::noinline]] void spin(Index /*index*/) {
  for (int step = 0; step < 3000; ++step) keep(step);
}

/// Seconds for `loops` parallel loops, each of `items` items of about a microsecond.
double time_loops(int threads, int loops, Index items) {
  ThreadPool pool(threads);
  const Workspace workspace(&pool);
  return seconds_of([&] {
    for (int loop = 0; loop < loops; ++loop) workspace.for_each(items, 3000, spin);
  });
}

/// The share of one CPU that a pool uses in the half second after its last loop.
double idle_share() {
  ThreadPool pool(kThreads);
  pool.run(kThreads, 1, [](Index /*begin*/, Index /*end*/) {});
  const std::clock_t start = std::clock();
  const double seconds = seconds_of([] { std::this_thread::sleep_for(std::chrono::milliseconds(500)); });
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / seconds;
}

/// Threads that start later inherit this.
void pin_to_this_core() {
  cpu_set_t cores{};
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &cores);
  require(sched_setaffinity(0, sizeof cores, &cores) == 0, "cannot pin this thread to its core");
}

double crowding(int loops, Index items) {
  std::vector<double> alone;
  std::vector<double> crowded;
  for (int round = 0; round < 5; ++round) {
    alone.push_back(time_loops(1, loops, items));
    crowded.push_back(time_loops(kThreads, loops, items));
  }
  return median(crowded) / median(alone);
}

}  // namespace
}  // namespace gyre::benchmark

int main() {
  using namespace gyre::benchmark;
  std::cout << std::fixed << std::setprecision(2)
            << "| a pool of 8 threads | measured | at most |\n| --- | ---: | ---: |\n"
            << "| CPU while idle | " << 100 * idle_share() << "% | |\n";
  pin_to_this_core();
  for (const int items : {8, 64, 4096}) {
    std::cout << "| time on one core against one thread's, loops of " << items << " items | "
              << crowding(65536 / items, items) << "x | 1.5x |\n";
  }
}
