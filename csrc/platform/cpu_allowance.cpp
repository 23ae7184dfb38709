#include "platform/cpu_allowance.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <thread>

#if defined(__linux__)
#include <sched.h>
#endif

#include "model/errors.hpp"

namespace ulpcheck {
namespace {

// The smaller of two limits, where zero means no limit.
int tighter(int x, int y) { return x == 0 || y == 0 ? x + y : std::min(x, y); }

int quota_of_group(const std::string& folder) {
  long long quota = 0, period = 0;  // "max" and -1 both mean no limit.
  if (std::ifstream version2{folder + "/cpu.max"}) {
    version2 >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return 0;
  return static_cast<int>(std::min((quota - 1) / period + 1, 1LL << 20));
}

int affinity_count() {
#if defined(__linux__)
  cpu_set_t cpus[8];  // Room for 8,192 CPUs: the call fails if the kernel's mask is longer.
  if (sched_getaffinity(0, sizeof cpus, cpus) == 0) return CPU_COUNT_S(sizeof cpus, cpus);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

int cgroup_cpu_quota(const std::string& membership, const std::string& mount) {
  int quota = 0;
  std::ifstream lines(membership);
  std::string number, controllers, path;
  while (std::getline(lines, number, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, path)) {
    const bool version1 = !controllers.empty();
    if (version1 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string root = version1 ? mount + "/cpu" : mount;
    for (auto end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      quota = tighter(quota, quota_of_group(root + path));
    }
  }
  return quota;
}

int cpu_allowance() {
  static const int quota = cgroup_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
  return std::max(1, tighter(affinity_count(), quota));
}

int threads_from_environment() {
  const char* text = std::getenv("ULPCHECK_THREADS");
  if (!text || !*text) return 0;
  int threads = 0;
  const char* end = text + std::strlen(text);
  if (std::from_chars(text, end, threads).ptr != end || threads < 1) {
    throw InvalidValue(
        sentence("ULPCHECK_THREADS must be a whole number from 1 up, but is '", text, "'"));
  }
  return threads;
}

}  // namespace ulpcheck
