// The fastest paths, for two sides of one type. They answer for a whole block, and measure nothing.
#pragma once

#include "kernels/lanes.hpp"

namespace ulpcheck {
namespace {

using simd::Floats;
using Words = std::int32_t __attribute__((vector_size(sizeof(Floats))));

template <typename Vector>
inline Vector load_as(const std::byte* bytes) {
  Vector vector;
  __builtin_memcpy(&vector, bytes, sizeof vector);
  return vector;
}

inline bool is_zero(Bits bits) {
  std::uint64_t any = 0;
  for (int i = 0; i < kLanes; ++i) any |= bits[i];
  return any == 0;
}

// This and are_neighbours do so little that they are faster with no prefetch.
bool same_lines(const std::byte* x, const std::byte* y, int lines) {
  if (__builtin_memcmp(x, y, 16) != 0) return false;  // Most blocks that differ end here.
  Bits differing{};
  for (int line = 0; line < 64 * lines; line += 64) {
    for (int at = line; at < line + 64; at += sizeof differing) {
      differing |= load_as<Bits>(x + at) ^ load_as<Bits>(y + at);
    }
  }
  return is_zero(differing);
}

template <typename Code>
bool are_neighbours_as(const Neighbours limits, const std::byte* actual, const std::byte* expected,
                       int lines) {
  typedef Code Vector __attribute__((vector_size(sizeof(Floats))));
  constexpr Code kMagnitude = static_cast<Code>(~Code{}) >> 1;
  const auto max = [](Vector x, Vector y) { return x > y ? x : y; };
  Vector furthest{}, highest{}, lowest = ~Vector{};
  for (int line = 0; line < 64 * lines; line += 64) {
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

inline Floats keep_bits(Floats x, std::int32_t mask) {
  return __builtin_bit_cast(Floats, __builtin_bit_cast(Words, x) & mask);
}

// All ones in the lanes that surely pass. The strict comparison keeps infinities out.
template <bool kInUlps>
[[gnu::always_inline]] inline Words skim_vector(const Skim& skim, Floats actual, Floats expected) {
  const Floats error = keep_bits(actual - expected, INT32_MAX);
  const Floats magnitude = keep_bits(expected, INT32_MAX);
  Floats limit = magnitude * skim.factor + skim.floor;
  if constexpr (kInUlps) {
    const Floats unit = simd::max(keep_bits(expected, 0x7f800000), Floats{} + skim.floor);
    limit = simd::min(unit, magnitude * 0x1p30f) * skim.factor;  // Zero at a zero reference.
  }
  return (error < limit) | (actual == expected);
}

template <bool kInUlps, Encoding kEncoding>
bool skim_by(const Skim skim, const std::byte* actual, const std::byte* expected, int words) {
  constexpr int kBytes = kEncoding == Encoding::kFloat32 ? 4 : 2;
  constexpr bool kIsHalf = kBytes == 2 && kEncoding != Encoding::kBfloat16;
  Words cleared = ~Words{};
  for (int line = 0; line < words * kWordLanes * kBytes; line += 64) {
    if constexpr (kEncoding != Encoding::kScaledFloat16) {
      prefetch_stream(actual + line);
      prefetch_stream(expected + line);
    }
#pragma GCC unroll 8
    for (int i = 0; i < 64; i += sizeof(Floats) / (kIsHalf ? 2 : 1)) {
      const std::byte *x = actual + line + i, *y = expected + line + i;
      if constexpr (kIsHalf) {
        cleared &=
            skim_vector<kInUlps>(skim, simd::float16_as_floats(x), simd::float16_as_floats(y));
      } else if constexpr (kEncoding == Encoding::kFloat32) {
        cleared &= skim_vector<kInUlps>(skim, load_as<Floats>(x), load_as<Floats>(y));
      } else {  // The order of the lanes does not matter, so each word gives its two halves.
        const auto high = [](const std::byte* at) {
          return keep_bits(load_as<Floats>(at), ~0xffff);
        };
        const auto low = [](const std::byte* at) {
          using Unsigned = std::uint32_t __attribute__((vector_size(sizeof(Floats))));
          return __builtin_bit_cast(Floats, load_as<Unsigned>(at) << 16);
        };
        cleared &= skim_vector<kInUlps>(skim, high(x), high(y));
        cleared &= skim_vector<kInUlps>(skim, low(x), low(y));
      }
    }
  }
  return is_zero(~__builtin_bit_cast(Bits, cleared));
}

template <bool kInUlps>
auto skim_for(Encoding encoding) {
  using enum Encoding;
  return encoding == kFloat32    ? skim_by<kInUlps, kFloat32>
         : encoding == kBfloat16 ? skim_by<kInUlps, kBfloat16>
         : encoding == kFloat16  ? skim_by<kInUlps, kFloat16>
                                 : skim_by<kInUlps, kScaledFloat16>;
}

bool skim(const Skim& limits, const Codes& codes, int words) {
  const Encoding encoding = codes.actual.encoding;
  const auto run = limits.in_ulps ? skim_for<true>(encoding) : skim_for<false>(encoding);
  return run(limits, codes.actual.codes, codes.expected.codes, words);
}

}  // namespace
}  // namespace ulpcheck
