// Finds each lane's place in an ErrorHistogram, whose header defines the levels and the bins.
#pragma once

#include "kernels/blocks.hpp"

namespace ulpcheck {
namespace {

inline Bits level_of(Doubles x) { return bits_of(abs(x)) >> 48; }
inline Bits where(Mask mask, Bits x) { return bits_of(select(mask, with_bits(x), 0.0)); }

inline Bits size_bin(Doubles x) {
  constexpr double kLeast = power_of_two(HistogramPlaces::kLeastExponent);
  constexpr double kMost = kLeast * power_of_two(HistogramPlaces::kSizeBins / 2 - 1) * 1.5;
  return where(x > 0.0, (level_of(min(max(x, kLeast * 1.5), kMost)) - level_of(kLeast)) >> 3);
}

void place_in_histogram(const HistogramInput& given, const BlockVerdicts& verdicts, int words,
                        HistogramPlaces& places) {
  const HistogramInput in = given;
  const auto in_ulps = [&](const Pairs& pairs, int lane) {
    const Pair pair = load_pair(pairs, lane);
    return abs(pair.difference) / ulp_at(in.precision, pair.expected);
  };
  for_each_vector(words, [&](int lane) {
    const Mask passed = mask_at(verdicts.passed, lane), finite = mask_at(in.finite, lane);
    const Doubles error = load(verdicts.error + lane);
    const Doubles raw_share = select(error > 0.0, abs(error / load(verdicts.allowed + lane)), 0.0);
    const Doubles share =
        select(passed, min(raw_share, 1.0), max(min(raw_share, kInfinity), 1 + 0x1p-4));
    const Doubles if_not_finite = nan_where(~passed, 0.0);
    const Bits levels = level_of(select(finite, error, if_not_finite)) |
                        level_of(select(finite, share, if_not_finite)) << 16;
    const Bits raised = where(mask_at(in.selected, lane), levels + 0x10001);

    Doubles ulps = in_ulps(in.real, lane);
    if (in.imaginary.actual) ulps = max(in_ulps(in.imaginary, lane), ulps);
    constexpr std::uint64_t kFailed = HistogramPlaces::kUlpBins | HistogramPlaces::kSizeBins << 16;
    const Bits bins =
        (level_of(ulps) >> 1 | size_bin(error) << 16 | size_bin(abs(load(in.sizes + lane))) << 32) +
        where(~passed, Bits{} + kFailed);
    __builtin_memcpy(places.levels + lane, &raised, sizeof raised);
    __builtin_memcpy(places.bins + lane, &bins, sizeof bins);
  });
}

}  // namespace
}  // namespace ulpcheck
