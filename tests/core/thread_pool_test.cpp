#include "gyre/core/thread_pool.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/allocations.hpp"
#include "support/catch.hpp"

#ifdef __unix__
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace gyre::test {
namespace {

bool visits_each_item_once(ThreadPool& pool, Index count, Index grain) {
  std::vector<int> visits(to_size(count));
  pool.run(count, grain, [&](Index begin, Index end) {
    for (Index item = begin; item < end; ++item) ++visits.at(to_size(item));
  });
  return std::count(visits.begin(), visits.end(), 1) == count;
}

/// Calls `body` on every thread of the pool: no item ends until each thread holds one.
template <class Body>
void on_all_threads(ThreadPool& pool, const Body& body) {
  std::atomic<int> arrived = 0;
  pool.run(pool.size(), 1, [&](Index /*begin*/, Index /*end*/) {
    ++arrived;
    while (arrived < pool.size()) std::this_thread::yield();
    body();
  });
}

TEST_CASE("A pool visits each item once") {
  const int threads = GENERATE(1, 2, 5);
  ThreadPool pool(threads);
  CHECK(pool.size() == threads);
  for (const Index count : {0, 1, 2, 7, 1000}) {
    for (const Index grain : {0, 1, 3, 2000}) {
      CAPTURE(threads, count, grain);
      CHECK(visits_each_item_once(pool, count, grain));
    }
  }
}

TEST_CASE("Only a pool's last range is shorter than the grain") {
  ThreadPool pool(3);
  std::atomic<int> short_ranges = 0;
  pool.run(1000, 7, [&](Index begin, Index end) { short_ranges += end - begin < 7 && end < 1000 ? 1 : 0; });
  CHECK(short_ranges == 0);
}

TEST_CASE("A pool's size counts the caller, and a loop allocates nothing") {
  ThreadPool pool(3);
  const std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> workers = 0;
  const auto count_workers = [&] { workers += std::this_thread::get_id() != caller ? 1 : 0; };
  on_all_threads(pool, count_workers);
  CHECK(workers == 2);
  CHECK(count_allocations([&] { on_all_threads(pool, count_workers); }) == 0);
}

TEST_CASE("Workers that have gone to sleep are woken") {
  ThreadPool pool(3);
  std::atomic<int> calls = 0;
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    on_all_threads(pool, [&] { ++calls; });
  }
  CHECK(calls == 9);
}

TEST_CASE("An exception on any thread reaches the caller, and the pool goes on") {
  ThreadPool pool(3);
  const std::thread::id caller = std::this_thread::get_id();
  const bool from_workers = GENERATE(true, false);
  const auto body = [&] {
    if ((std::this_thread::get_id() != caller) == from_workers) throw std::out_of_range("thrown in a loop");
  };
  CHECK_THROWS_AS(on_all_threads(pool, body), std::out_of_range);
  CHECK(visits_each_item_once(pool, 100, 1));
}

TEST_CASE("Two callers share a pool, and each gets only its own exceptions") {
  constexpr int kRounds = 200;
  ThreadPool pool(3);
  int caught = 0;
  std::thread other([&] {
    for (int round = 0; round < kRounds; ++round) {
      const auto failing = [&] { pool.run(50, 1, [&](Index, Index) { fail("{}", round); }); };
      caught += error_of(failing) == std::to_string(round) ? 1 : 0;
    }
  });
  int complete = 0;
  for (int round = 0; round < kRounds; ++round) complete += visits_each_item_once(pool, 500, 1) ? 1 : 0;
  other.join();
  CHECK(caught == kRounds);
  CHECK(complete == kRounds);
}

TEST_CASE("A loop's body may use the same pool") {
  ThreadPool pool(2);
  std::atomic<int> complete = 0;
  on_all_threads(pool, [&] { complete += visits_each_item_once(pool, 20, 1) ? 1 : 0; });
  CHECK(complete == 2);
}

#ifdef __unix__
/// The status with which a child of fork() ends after using and destroying the pool; 0 if all went well.
int status_of_child(std::unique_ptr<ThreadPool>& pool) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // ends a child that hangs
    const bool complete = visits_each_item_once(*pool, 1000, 1);
    const bool rethrown = error_of([&] { pool->run(9, 1, [](Index, Index) { fail("stop"); }); }) == "stop";
    pool.reset();
    _exit(complete && rethrown ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST_CASE("A child of fork() uses and destroys its parent's pool, whose workers may spin or sleep") {
  auto pool = std::make_unique<ThreadPool>(3);
  on_all_threads(*pool, [] {});
  std::this_thread::sleep_for(std::chrono::milliseconds(GENERATE(0, 50)));
  CHECK(status_of_child(pool) == 0);
  std::atomic<int> calls = 0;
  on_all_threads(*pool, [&] { ++calls; });
  CHECK(calls == 3);
}

TEST_CASE("A child of fork() uses and destroys a pool that another thread was using") {
  auto pool = std::make_unique<ThreadPool>(3);
  std::atomic<int> inside = 0;
  const std::jthread other([&](const std::stop_token& stop) {
    on_all_threads(*pool, [&] {
      ++inside;
      while (!stop.stop_requested()) std::this_thread::yield();
    });
  });
  while (inside < 3) std::this_thread::yield();
  CHECK(status_of_child(pool) == 0);
}
#endif

TEST_CASE("A pool refuses a size out of range") {
  CHECK_ERROR(ThreadPool(0), "not 0");
  CHECK_ERROR(ThreadPool(-3), "not -3");
  CHECK_ERROR(ThreadPool(1025), "not 1025");
}

}  // namespace
}  // namespace gyre::test
