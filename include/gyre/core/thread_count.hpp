#pragma once

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

#include "gyre/core/error.hpp"
#include "gyre/core/types.hpp"

#ifdef __linux__
#include <sched.h>
#endif

namespace gyre {
namespace detail {

/// The CPUs, rounded up, that the tightest quota allows on this process's control groups and their parents.
/// `membership` has lines of "id:controllers:group", as /proc/self/cgroup does; `root` is where groups lie.
inline Index cpu_quota(const char* membership, const char* root) {
  Index cpus = (std::numeric_limits<int>::max)();
  std::ifstream lines(membership);
  std::string controllers;
  std::string group;
  while (std::getline(lines, controllers, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, group)) {
    const bool version2 = controllers.empty();
    if (!version2 && std::format(",{},", controllers).find(",cpu,") == std::string::npos) continue;
    for (;; group.erase(group.rfind('/'))) {
      Index quota = 0;  // microseconds a period; no limit reads as 0 ("max") or -1
      Index period = 0;
      const auto open = [&](const char* file) {
        return std::ifstream(std::format("{}{}{}{}", root, version2 ? "" : "/cpu", group, file));
      };
      open(version2 ? "/cpu.max" : "/cpu.cfs_quota_us") >> quota >> period;
      if (!version2) open("/cpu.cfs_period_us") >> period;
      if (quota > 0 && period > 0) cpus = (std::min)(cpus, divide_up(quota, period));
      if (group.find('/') == std::string::npos) break;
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
