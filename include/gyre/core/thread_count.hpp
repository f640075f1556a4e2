#pragma once

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

#include "gyre/core/types.hpp"

#ifdef __linux__
#include <sched.h>
#endif

namespace gyre {
namespace detail {

inline constexpr Index kNoQuota = (std::numeric_limits<int>::max)();

/// The CPUs, rounded up, that the tightest quota allows on a control group and its parents.
inline Index group_quota(const std::string& mount, std::string group, bool version2) {
  Index cpus = kNoQuota;
  for (;; group.erase(group.rfind('/'))) {
    Index quota = 0;  // microseconds a period; no limit reads as 0 ("max") or -1
    Index period = 0;
    std::ifstream(mount + group + (version2 ? "/cpu.max" : "/cpu.cfs_quota_us")) >> quota >> period;
    if (!version2) std::ifstream(mount + group + "/cpu.cfs_period_us") >> period;
    if (quota > 0 && period > 0) cpus = (std::min)(cpus, divide_up(quota, period));
    if (!group.contains('/')) return cpus;
  }
}

/// The same over all of this process's groups. `membership` has lines of "id:controllers:group", as
/// /proc/self/cgroup does; `root` is where groups lie.
inline Index cpu_quota(const char* membership, const std::string& root) {
  Index cpus = kNoQuota;
  std::ifstream lines(membership);
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, group)) {
    if (controllers.empty()) cpus = (std::min)(cpus, group_quota(root, group, /*version2=*/true));
    if (!(',' + controllers + ',').contains(",cpu,")) continue;
    // Version 1 mounts controllers under their joined names, in any order, with or without a link named
    // "cpu".
    for (const char* name : {controllers.c_str(), "cpu", "cpu,cpuacct", "cpuacct,cpu"}) {
      cpus = (std::min)(cpus, group_quota(root + '/' + name, group, /*version2=*/false));
    }
  }
  return cpus;
}

}  // namespace detail

/// The CPUs that this process may use: on Linux, within its affinity mask and its container's quota.
inline int default_thread_count() {
  Index cpus = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) cpus = CPU_COUNT(&allowed);
  cpus = (std::min)(cpus, detail::cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup"));
#endif
  return static_cast<int>((std::max)(cpus, Index{1}));
}

}  // namespace gyre
