// Sums up the errors of a block of float32 results in a sweep, without keeping any one of them.
//
// Within a binade, an error is a whole number of the reference's own ULPs, 2^29 of which make one
// of float32. Added to the foot of the binade, a small error is left in the low word of the sum. So
// the rest is exact arithmetic on twice the lanes.
#pragma once

#include "kernels/floats.hpp"
#include "kernels/select.hpp"

namespace ulpcheck {
namespace {

inline UnsignedWords lower(UnsignedWords x, UnsignedWords y) { return x < y ? x : y; }
inline UnsignedWords higher(UnsignedWords x, UnsignedWords y) { return x > y ? x : y; }

inline UnsignedWords low_words(Bits x, Bits y) {
  if constexpr (kLanes == 4) return UnsignedWords(in_order(every_other<0>(Floats(x), Floats(y))));
  return shuffle<[](int lane) { return 2 * lane; }>(UnsignedWords(x), UnsignedWords(y));
}

template <auto choose>
inline std::uint32_t across_lanes(UnsignedWords x) {
  if constexpr (kFloatLanes > 8) x = choose(x, shuffle<[](int lane) { return lane ^ 8; }>(x, x));
  if constexpr (kFloatLanes > 4) x = choose(x, shuffle<[](int lane) { return lane ^ 4; }>(x, x));
  x = choose(x, shuffle<[](int lane) { return lane ^ 2; }>(x, x));
  return choose(x, shuffle<[](int lane) { return lane ^ 1; }>(x, x))[0];
}

template <bool kHasLimit>
bool skim_by(const Skimming& skimming, const std::byte* codes, const double* references,
             Skimmed& found) {
  using Bytes = std::int8_t __attribute__((vector_size(sizeof(Bits))));
  constexpr int kHalfUlpBits = 28;
  constexpr std::uint32_t kHalfUlp = 1u << kHalfUlpBits;
  constexpr std::uint32_t kUp = kHalfUlp - 1;  // It makes a shift round up to half ULPs.

  const std::uint64_t first = __builtin_bit_cast(std::uint64_t, references[0]);
  const double foot = __builtin_bit_cast(double, first& kExponentField);
  if (!(foot > FLT_MIN && foot < FLT_MAX / 8)) return false;
  const Doubles offset = __builtin_bit_cast(double, (first & kExponentField) + kUp);
  const auto margin = static_cast<std::uint32_t>(skimming.margin * 2 * kHalfUlp) + 1;
  const std::uint32_t below_a_tie = kUp + kHalfUlp - margin;
  const std::uint32_t below_the_limit = kUp + skimming.half_ulps_allowed * kHalfUlp - margin;

  Bits sums{};
  UnsignedWords most{}, nearest = ~most, lowest = ~most, highest{};
  const auto half_ulps_at = [&](long lane) __attribute__((always_inline)) {
    const Doubles e[] = {load(references + lane), load(references + lane + kLanes)};
    const auto sum = [&](int half) {
      return bits_of(abs(simd::load_float32(codes + 4 * (lane + half * kLanes)) - e[half]) +
                     offset);
    };
    const Bits x = sum(0), y = sum(1);
    sums |= x | y;
    const auto tops = UnsignedWords(simd::high_words(bits_of(e[0]), bits_of(e[1])));
    lowest = lower(tops, lowest), highest = higher(tops, highest);
    const auto errors = low_words(x, y);
    most = higher(errors, most);
    nearest = lower(errors - below_a_tie, nearest);
    if constexpr (kHasLimit) nearest = lower(errors - below_the_limit, nearest);
    return Bits(errors >> kHalfUlpBits);
  };
  Bytes half_ulps[kBlockLanes / sizeof(Bytes)];
  for (long lane = 0; lane < kBlockLanes; lane += sizeof(Bytes)) {
    const auto pair = [&](long at) __attribute__((always_inline)) {
      const Bits low = half_ulps_at(at);
      return simd::saturate_to_halves(low, half_ulps_at(at + kFloatLanes));
    };
    const Bits low = pair(lane), all = simd::saturate_to_bytes(low, pair(lane + 2 * kFloatLanes));
    half_ulps[lane / sizeof(Bytes)] = Bytes(simd::in_order_after_saturating(all));
  }

  // No sum is below the foot, so one with another high word has a bit that the foot lacks.
  if (!is_zero((sums ^ bits_of(offset)) >> 32)) return false;
  if (across_lanes<lower>(nearest) <= 2 * margin) return false;
  const std::uint32_t largest = across_lanes<higher>(most);
  // The slack of a reference at the edge of its binade may change the ULP of a wrong result.
  const std::uint32_t inset = largest > below_a_tie;
  const std::uint32_t low = across_lanes<lower>(lowest), high = across_lanes<higher>(highest);
  if (((low - inset) ^ (high + inset)) >> 20) return false;

  found.most_ulps = (largest - kUp) * (0.5 / kHalfUlp);
  found.most_error = found.most_ulps * (foot * FLT_EPSILON);
  const auto beyond = [&](int limit) {
    LaneSet lanes;
    for (unsigned i = 0; i < kBlockLanes / sizeof(Bytes); ++i) {
      const std::uint64_t bits = lane_bits(half_ulps[i] > static_cast<std::int8_t>(limit));
      store_step<sizeof(Bytes)>(lanes, i * sizeof(Bytes), bits);
    }
    return lanes;
  };
  const int top = largest >> kHalfUlpBits;
  for (int step = 0; step < kSkimmedSteps; ++step) {
    found.beyond[step] = top > kSkimmedHalfUlps[step] ? count(beyond(kSkimmedHalfUlps[step])) : 0;
  }
  if (skimming.half_ulps_allowed > 0 && top > skimming.half_ulps_allowed)
    found.failed = beyond(skimming.half_ulps_allowed);
  return true;
}

bool skim(const Skimming& skimming, const std::byte* codes, const double* references,
          Skimmed& found) {
  const auto run = skimming.half_ulps_allowed > 1 ? skim_by<true> : skim_by<false>;
  return run(skimming, codes, references, found);
}

}  // namespace
}  // namespace ulpcheck
