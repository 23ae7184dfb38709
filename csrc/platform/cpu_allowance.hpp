// How many threads the process may keep busy.
#pragma once

#include <string>

namespace ulpcheck {

// The CPUs of the affinity mask, or fewer under a control group's quota. At least 1.
int cpu_allowance();

// The tightest CPU quota, rounded up to whole CPUs, over the control groups that the file
// `membership` lists and their ancestors under `mount`. Zero if there is none.
int cgroup_cpu_quota(const std::string& membership, const std::string& mount);

// The value of ULPCHECK_THREADS, or 0 if it is not set.
int threads_from_environment();

}  // namespace ulpcheck
