#include "runtime/cores.hpp"

#include <tactor/options.hpp>

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <thread>

#include "core/shape_math.hpp"

namespace tactor {
namespace {

namespace fs = std::filesystem;

/// Version 2 has both numbers in cpu.max, or "max" for no quota. Version 1 has two files, and -1.
std::optional<int> quota_in(const fs::path& group, bool is_version_2) {
  int64_t quota = 0;
  int64_t period = 0;
  if (is_version_2) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(ceil_div(quota, period));
}

}  // namespace

std::optional<int> cgroup_core_limit(const fs::path& membership, const fs::path& root) {
  std::optional<int> limit;
  std::ifstream lines(membership);
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const fs::path mount = is_version_2 ? root : root / "cpu";
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto cores = quota_in(mount / group, is_version_2)) {
        limit = std::min(limit.value_or(*cores), *cores);
      }
      if (group.empty()) break;
    }
  }
  return limit;
}

int available_cores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  const int limit = cgroup_core_limit("/proc/self/cgroup", "/sys/fs/cgroup").value_or(cores);
  return std::max(1, std::min(cores, limit));
}

}  // namespace tactor
