#pragma once

#include <filesystem>
#include <optional>

namespace tactor {

/// The tightest CPU quota, in cores and rounded up, on the cgroups that `membership` lists
/// (/proc/self/cgroup) and on those above them, in the hierarchy mounted at `root`.
std::optional<int> cgroup_core_limit(const std::filesystem::path& membership,
                                     const std::filesystem::path& root);

}  // namespace tactor
