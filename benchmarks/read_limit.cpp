// Merely reads buffers, as fast as this machine can: the limit for any checker.
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace {

using Line = std::uint64_t __attribute__((vector_size(64)));

constexpr std::size_t kStepElements = 64;

}  // namespace

// Reads `count` buffers side by side. Each has `elements` elements, a multiple of 64, of its own
// width. `prefetch_bytes` may be zero; which is faster depends on the machine.
extern "C" std::uint64_t read_buffers(const char* const* buffers, const std::size_t* widths,
                                      std::size_t count, std::size_t elements,
                                      std::size_t prefetch_bytes) {
  Line seen{};
  for (std::size_t element = 0; element < elements; element += kStepElements) {
    for (std::size_t buffer = 0; buffer < count; ++buffer) {
      const char* start = buffers[buffer] + element * widths[buffer];
      for (const char* at = start; at < start + kStepElements * widths[buffer]; at += sizeof seen) {
        if (prefetch_bytes) __builtin_prefetch(at + prefetch_bytes);
        Line line;
        std::memcpy(&line, at, sizeof line);
        seen |= line;
      }
    }
  }
  std::uint64_t result = 0;
  for (int i = 0; i < 8; ++i) result |= seen[i];
  return result;
}
