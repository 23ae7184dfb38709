// Finds each lane's place in an ErrorHistogram, whose header defines the levels and the bins.
#pragma once

#include "kernels/blocks.hpp"
#include "kernels/select.hpp"

namespace ulpcheck {
namespace {

inline Bits level_of(Doubles x) { return bits_of(abs(x)) >> 48; }

inline Bits size_bin(Doubles x) {
  constexpr double kLeast = power_of_two(HistogramPlaces::kLeastExponent);
  constexpr double kMost = kLeast * power_of_two(HistogramPlaces::kSizeBins / 2 - 1) * 1.5;
  const Doubles clamped = select(x > 0.0, min(max(x, kLeast * 1.5), kMost), kLeast);
  return (bits_of(clamped) - bits_of(kLeast)) >> 51;
}

// In an ordinary block every lane is selected, finite and passes, and no ULP is subnormal.
template <bool kOrdinary>
void place_by(const HistogramInput in, const BlockVerdicts& verdicts, int words,
              HistogramPlaces& places) {
  const auto in_ulps = [&](const Pairs& pairs, int lane) {
    const Pair pair = load_pair(pairs, lane);
    const Doubles unit = ulp_at(in.precision, pair.expected);
    if constexpr (!kOrdinary) return abs(pair.difference) / unit;
    return abs(pair.difference) * with_bits((std::uint64_t{2046} << 52) - bits_of(unit));
  };
  for_each_vector(words, [&](int lane) {
    const auto within = [&](const LaneSet& set, Doubles yes, Doubles no) {
      return kOrdinary ? yes : select(mask_at(set, lane), yes, no);
    };
    const Doubles error = load(verdicts.error + lane);
    const Doubles raw_share = select(error > 0.0, abs(error / load(verdicts.allowed + lane)), 0.0);
    const Doubles share =
        within(verdicts.passed, min(raw_share, 1.0), max(min(raw_share, kInfinity), 1 + 0x1p-4));
    const Doubles if_not_finite = within(verdicts.passed, 0.0, __builtin_nan(""));
    const Bits levels = level_of(within(in.finite, error, if_not_finite)) |
                        level_of(within(in.finite, share, if_not_finite)) << 16;
    const Doubles raised = within(in.selected, with_bits(levels + 0x10001), 0.0);

    Doubles ulps = in_ulps(in.real, lane);
    if (in.imaginary.actual) ulps = max(in_ulps(in.imaginary, lane), ulps);
    constexpr std::uint64_t kFailed = HistogramPlaces::kUlpBins | HistogramPlaces::kSizeBins << 16;
    const Bits bins =
        (level_of(ulps) >> 1 | size_bin(error) << 16 | size_bin(abs(load(in.sizes + lane))) << 32) +
        bits_of(within(verdicts.passed, 0.0, with_bits(Bits{} + kFailed)));
    __builtin_memcpy(places.levels + lane, &raised, sizeof raised);
    __builtin_memcpy(places.bins + lane, &bins, sizeof bins);
  });
}

void place_in_histogram(const HistogramInput& in, const BlockVerdicts& verdicts, int words,
                        HistogramPlaces& places) {
  const bool is_ordinary =
      in.precision.min_ulp >= DBL_MIN &&
      count(in.selected) + count(in.finite) + count(verdicts.passed) == 3 * kBlockLanes;
  (is_ordinary ? place_by<true> : place_by<false>)(in, verdicts, words, places);
}

}  // namespace
}  // namespace ulpcheck
