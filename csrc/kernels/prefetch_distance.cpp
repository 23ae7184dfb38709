#include "kernels/prefetch_distance.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace ulpcheck {
namespace {

enum class Cpu { kOther, kUpToZen3, kZen4, kFromZen5 };

Cpu identify_cpu() {
#if defined(__x86_64__)
  unsigned eax, ebx, ecx, edx;
  if (!__get_cpuid(0, &eax, &ebx, &ecx, &edx) || ebx != signature_AMD_ebx) return Cpu::kOther;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx)) return Cpu::kOther;
  constexpr unsigned kFamilyOfZen5 = 0x1a;
  if ((eax >> 8 & 0xf) + (eax >> 20 & 0xff) >= kFamilyOfZen5) return Cpu::kFromZen5;

  // Zen 3 and Zen 4 are of one family.
  const bool has_avx512 = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_AVX512F);
  return has_avx512 ? Cpu::kZen4 : Cpu::kUpToZen3;
#else
  return Cpu::kOther;
#endif
}

// Zen 5 is up to a fifth slower with the distances of Zen 4, and Zen 3 up to a quarter. Zen 4 is up
// to a third slower from 4,096 bytes on, and so is Zen 3 with three tensors. Skylake gains a tenth
// from 2,048 bytes for every width.
PrefetchDistance choose_distance() {
  const Cpu cpu = identify_cpu();
  if (cpu == Cpu::kFromZen5)
    return {.float64 = 8192, .float64_of_three = 5120, .narrower = 4096, .undecoded = 4096};
  if (cpu == Cpu::kUpToZen3)
    return {.float64 = 3072, .float64_of_three = 3072, .narrower = 2048, .undecoded = 1024};
  const int narrower = cpu == Cpu::kZen4 ? 384 : 2048;
  return {.float64 = 2048, .float64_of_three = 2048, .narrower = narrower, .undecoded = 0};
}

}  // namespace

const PrefetchDistance prefetch_distance = choose_distance();

}  // namespace ulpcheck
