#include "kernels/prefetch_distance.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ulpcheck {
namespace {

// The family of an AMD processor, or zero for any other.
unsigned amd_family() {
#if defined(__x86_64__)
  unsigned eax, ebx, ecx, edx;
  if (!__get_cpuid(0, &eax, &ebx, &ecx, &edx) || ebx != signature_AMD_ebx) return 0;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx)) return 0;
  return (eax >> 8 & 0xf) + (eax >> 20 & 0xff);
#else
  return 0;
#endif
}

// Zen 5 is up to a fifth slower with the distances of Zen 4, which is up to a third slower from
// 4,096 bytes on. Skylake gains a tenth from 2,048 bytes for every width.
PrefetchDistance choose_distance() {
  constexpr unsigned kZen5 = 0x1a;
  const unsigned family = amd_family();
  if (family >= kZen5) return {.float64 = 8192, .narrower = 4096, .undecoded = 4096};
  return {.float64 = 2048, .narrower = family == 0 ? 2048 : 384, .undecoded = 0};
}

}  // namespace

const PrefetchDistance prefetch_distance = choose_distance();

}  // namespace ulpcheck
