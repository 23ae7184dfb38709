// The fastest paths, for two sides of one type. They compare codes, and decode nothing.
#pragma once

#include "kernels/blocks.hpp"
#include "kernels/prefetch_distance.hpp"

namespace ulpcheck {
namespace {

[[gnu::always_inline]] inline void prefetch_both(const std::byte* x, const std::byte* y) {
  if (prefetch_distance.undecoded == 0) return;
  prefetch_at(x, prefetch_distance.undecoded);
  prefetch_at(y, prefetch_distance.undecoded);
}

bool equal_lines(const std::byte* x, const std::byte* y, int lines) {
  if (__builtin_memcmp(x, y, 16) != 0) return false;  // Most blocks that differ end here.
  Bits differing{};
  for (int line = 0; line < 64 * lines; line += 64) {
    prefetch_both(x + line, y + line);
    for (int at = line; at < line + 64; at += sizeof differing) {
      differing |= load_as<Bits>(x + at) ^ load_as<Bits>(y + at);
    }
  }
  return is_zero(differing);
}

template <typename Code>
bool are_neighbours_as(const Neighbours limits, const std::byte* actual, const std::byte* expected,
                       int lines) {
  typedef Code Vector __attribute__((vector_size(sizeof(Bits))));
  constexpr Code kMagnitude = static_cast<Code>(~Code{}) >> 1;
  const auto max = [](Vector x, Vector y) { return x > y ? x : y; };
  Vector furthest{}, highest{}, lowest = ~Vector{};
  for (int line = 0; line < 64 * lines; line += 64) {
    prefetch_both(actual + line, expected + line);
    for (int at = line; at < line + 64; at += sizeof(Vector)) {
      const Vector x = load_as<Vector>(actual + at), y = load_as<Vector>(expected + at);
      const Vector magnitude = y & kMagnitude, unless_equal = x == y ? ~Vector{} : magnitude;
      furthest = max(furthest, x - y + 1);
      highest = max(highest, magnitude);
      lowest = unless_equal < lowest ? unless_equal : lowest;
    }
  }
  const auto beyond = (furthest > 2) | (highest > static_cast<Code>(limits.last)) |
                      (lowest < static_cast<Code>(limits.first));
  return is_zero(__builtin_bit_cast(Bits, beyond));
}

bool are_neighbours(const Neighbours& limits, const std::byte* actual, const std::byte* expected,
                    int lines) {
  const auto run =
      limits.bytes == 1 ? are_neighbours_as<std::uint8_t> : are_neighbours_as<std::uint16_t>;
  return run(limits, actual, expected, lines);
}

}  // namespace
}  // namespace ulpcheck
