#include "gyre/core/thread_count.hpp"

#include <filesystem>
#include <fstream>
#include <limits>
#include <map>
#include <random>
#include <string>

#include "gyre/core/thread_pool.hpp"
#include "support/catch.hpp"

namespace gyre::test {
namespace {

/// The quota of a process with this membership, under a made-up tree of control groups.
Index quota_under(const std::string& membership, std::map<std::string, std::string> files) {
  namespace fs = std::filesystem;
  const fs::path root = fs::temp_directory_path() / ("gyre-groups-" + std::to_string(std::random_device()()));
  files["membership"] = membership;
  for (const auto& [name, content] : files) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << content << '\n';
  }
  const Index cpus = detail::cpu_quota((root / "membership").string().c_str(), root.string());
  fs::remove_all(root);
  return cpus;
}

TEST_CASE("The CPU quota is the tightest of a group and its parents, rounded up") {
  constexpr Index kUnlimited = (std::numeric_limits<int>::max)();
  CHECK(quota_under("0::/", {}) == kUnlimited);
  CHECK(quota_under("0::/", {{"cpu.max", "max 100000"}}) == kUnlimited);
  CHECK(quota_under("0::/", {{"cpu.max", "150000 100000"}}) == 2);
  CHECK(quota_under("0::/", {{"cpu.max", "1000 100000"}}) == 1);
  CHECK(quota_under("0::/a/b", {{"a/cpu.max", "300 100"}, {"a/b/cpu.max", "800 100"}}) == 3);
  CHECK(quota_under("0::/a/b", {{"a/cpu.max", "max 100"}, {"a/b/cpu.max", "800 100"}}) == 8);
  CHECK(quota_under("0::/a", {{"other/cpu.max", "100 100"}}) == kUnlimited);

  // Version 1. A container sees its own group at the root, under the name that the host gave it.
  const std::string membership = "5:cpuset:/other\n4:cpu,cpuacct:/docker/1f";
  CHECK(quota_under(membership, {{"cpu/cpu.cfs_quota_us", "400"}, {"cpu/cpu.cfs_period_us", "100"}}) == 4);
  CHECK(quota_under(membership, {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100"}}) ==
        kUnlimited);
}

TEST_CASE("A version 1 quota is found under each name that its controllers are mounted by") {
  const std::string listed = GENERATE("cpu,cpuacct", "cpuacct,cpu", "cpuset,cpu,cpuacct");
  for (const std::string mount : {listed.c_str(), "cpu,cpuacct", "cpuacct,cpu"}) {
    CAPTURE(listed, mount);
    CHECK(quota_under("4:" + listed + ":/job", {{mount + "/job/cpu.cfs_quota_us", "250"},
                                                {mount + "/job/cpu.cfs_period_us", "100"}}) == 3);
  }
}

TEST_CASE("A pool has the default number of threads unless told otherwise") {
  CHECK(default_thread_count() >= 1);
  CHECK(ThreadPool().size() == default_thread_count());
}

#ifdef __linux__
TEST_CASE("The default number of threads respects the affinity mask") {
  cpu_set_t allowed;
  REQUIRE(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
  CHECK(default_thread_count() <= CPU_COUNT(&allowed));
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
  REQUIRE(sched_setaffinity(0, sizeof(one), &one) == 0);
  CHECK(default_thread_count() == 1);
  REQUIRE(sched_setaffinity(0, sizeof(allowed), &allowed) == 0);
}
#endif

}  // namespace
}  // namespace gyre::test
