#include "platform/isa.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <string_view>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "model/errors.hpp"

namespace ulpcheck {
namespace {

constexpr std::string_view kNames[] = {"baseline", "avx2", "avx512"};

#if defined(__x86_64__)
constexpr const Kernels* kTables[] = {&baseline_kernels, &avx2_kernels, &avx512_kernels};

bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// Uses CPUID, because GCC's and Clang's __builtin_cpu_supports know different features.
int detect_level() {
  unsigned eax, ebx, ecx, edx;
  if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx)) return 0;
  if (!has_all(ecx, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C | bit_POPCNT)) return 0;
  unsigned saved_by_os;
  asm("xgetbv" : "=a"(saved_by_os), "=d"(edx) : "c"(0));
  constexpr unsigned kYmmState = 0x06, kZmmState = 0xe6;
  if (!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) return 0;
  if (!has_all(ebx, bit_AVX2) || !has_all(saved_by_os, kYmmState)) return 0;
  const unsigned avx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
  return has_all(ebx, avx512) && has_all(saved_by_os, kZmmState) ? 2 : 1;
}
#else
constexpr const Kernels* kTables[] = {&baseline_kernels};

int detect_level() { return 0; }
#endif

}  // namespace

const Kernels& select_kernels() {
  static const int best = detect_level();
  const char* wanted = std::getenv("ULPCHECK_ISA");
  if (!wanted || !*wanted) return *kTables[best];
  const auto* name = std::find(std::begin(kNames), std::end(kNames), wanted);
  if (name == std::end(kNames)) {
    throw InvalidValue(
        sentence("ULPCHECK_ISA must be baseline, avx2 or avx512, but is '", wanted, "'"));
  }
  return *kTables[std::min(best, static_cast<int>(name - kNames))];
}

}  // namespace ulpcheck
