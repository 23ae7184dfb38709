// Merely reads buffers, as fast as this machine can: the limit for any checker.
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace {

// A vector wider than the registers would live on the stack, and the loop would be slow.
#if defined(__AVX2__)
constexpr int kNarrowBytes = 32;
#else
constexpr int kNarrowBytes = 16;
#endif
#if defined(__AVX512F__)
constexpr int kWideBytes = 64;
#else
constexpr int kWideBytes = kNarrowBytes;
#endif

constexpr std::size_t kStepElements = 64;

using Narrow = std::uint64_t __attribute__((vector_size(kNarrowBytes)));
using Wide = std::uint64_t __attribute__((vector_size(kWideBytes)));

template <typename Vector>
std::uint64_t read_by(const char* const* buffers, const std::size_t* widths,
                      const std::size_t* ahead, std::size_t count, std::size_t elements) {
  constexpr int kBytes = sizeof(Vector);
  Vector seen{};
  const auto read_line = [&](const char* line, std::size_t prefetch_bytes) {
    if (prefetch_bytes) __builtin_prefetch(line + prefetch_bytes);
    for (int at = 0; at < 64; at += kBytes) {
      Vector vector;
      std::memcpy(&vector, line + at, sizeof vector);
      seen |= vector;
    }
  };
  if (count == 2 && widths[0] == 1 && widths[1] == 1) {
    // With one line from each in a step, the nested loops would take longer than the memory.
    const char *first = buffers[0], *second = buffers[1];
    for (std::size_t at = 0, bytes = ahead[0]; at < elements; at += 64) {
      read_line(first + at, bytes), read_line(second + at, bytes);
    }
  } else {
    for (std::size_t element = 0; element < elements; element += kStepElements) {
      for (std::size_t buffer = 0; buffer < count; ++buffer) {
        const char* start = buffers[buffer] + element * widths[buffer];
        const std::size_t prefetch_bytes = ahead[buffer];
        for (const char* line = start; line < start + kStepElements * widths[buffer]; line += 64) {
          read_line(line, prefetch_bytes);
        }
      }
    }
  }
  std::uint64_t result = 0;
  for (int i = 0; i < kBytes / 8; ++i) result |= seen[i];
  return result;
}

}  // namespace

// Reads `count` buffers side by side. Each has `elements` elements, a multiple of 64, of its own
// width, and is prefetched so many bytes `ahead`, or not at all. The best way depends on the
// machine.
extern "C" std::uint64_t read_buffers(const char* const* buffers, const std::size_t* widths,
                                      const std::size_t* ahead, std::size_t count,
                                      std::size_t elements, bool wide) {
  return (wide ? read_by<Wide> : read_by<Narrow>)(buffers, widths, ahead, count, elements);
}
