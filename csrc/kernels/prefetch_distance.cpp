#include "kernels/prefetch_distance.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ulpcheck {
namespace {

bool is_zen5_or_later() {
#if defined(__x86_64__)
  unsigned eax, ebx, ecx, edx;
  if (!__get_cpuid(0, &eax, &ebx, &ecx, &edx) || ebx != signature_AMD_ebx) return false;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx)) return false;
  const unsigned family = (eax >> 8 & 0xf) + (eax >> 20 & 0xff);
  return family >= 0x1a;
#else
  return false;
#endif
}

// Zen 5 is up to a fifth slower with kNear; Zen 4 is up to a third slower from 4,096 bytes on.
constexpr PrefetchDistance kNear{.float64 = 2048, .narrower = 384, .undecoded = 0};
constexpr PrefetchDistance kFar{.float64 = 8192, .narrower = 4096, .undecoded = 4096};

}  // namespace

const PrefetchDistance prefetch_distance = is_zen5_or_later() ? kFar : kNear;

}  // namespace ulpcheck
