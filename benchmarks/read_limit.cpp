// Merely reads buffers, as fast as this machine can: the limit for any checker.
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace {

// A vector wider than the registers would live on the stack, and the loop would be slow.
#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif
using Vector = std::uint64_t __attribute__((vector_size(kVectorBytes)));

constexpr std::size_t kStepElements = 64;

}  // namespace

// Reads `count` buffers side by side. Each has `elements` elements, a multiple of 64, of its own
// width. `prefetch_bytes` may be zero; which is faster depends on the machine.
extern "C" std::uint64_t read_buffers(const char* const* buffers, const std::size_t* widths,
                                      std::size_t count, std::size_t elements,
                                      std::size_t prefetch_bytes) {
  Vector seen{};
  for (std::size_t element = 0; element < elements; element += kStepElements) {
    for (std::size_t buffer = 0; buffer < count; ++buffer) {
      const char* start = buffers[buffer] + element * widths[buffer];
      for (const char* line = start; line < start + kStepElements * widths[buffer]; line += 64) {
        if (prefetch_bytes) __builtin_prefetch(line + prefetch_bytes);
        for (int at = 0; at < 64; at += kVectorBytes) {
          Vector vector;
          std::memcpy(&vector, line + at, sizeof vector);
          seen |= vector;
        }
      }
    }
  }
  std::uint64_t result = 0;
  for (int i = 0; i < kVectorBytes / 8; ++i) result |= seen[i];
  return result;
}
