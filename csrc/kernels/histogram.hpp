// Finds each lane's place in an ErrorHistogram, whose header defines the levels and the bins.
#pragma once

#include "kernels/floats.hpp"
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

void find_bins(const HistogramInput in, const BlockVerdicts& verdicts, int words,
               HistogramPlaces& places) {
  const auto in_ulps = [&](const Pairs& pairs, int lane) {
    const Pair pair = load_pair(pairs, lane);
    return abs(pair.difference) / ulp_at(in.precision, pair.expected);
  };
  for_each_vector(words, [&](int lane) {
    Doubles ulps = in_ulps(in.real, lane);
    if (in.imaginary.actual) ulps = max(in_ulps(in.imaginary, lane), ulps);
    constexpr std::uint64_t kFailed = HistogramPlaces::kUlpBins | HistogramPlaces::kSizeBins << 16;
    const Bits bins =
        (level_of(ulps) >> 1 | size_bin(load(verdicts.error + lane)) << 16 |
         size_bin(abs(load(in.sizes + lane))) << 32) +
        bits_of(select(mask_at(verdicts.passed, lane), 0.0, with_bits(Bits{} + kFailed)));
    __builtin_memcpy(places.bins + lane, &bins, sizeof bins);
  });
}

// The top 32 bits of two vectors of doubles, without their signs, in the order of every_other().
inline Words leading_bits(Doubles low, Doubles high) {
  return Words(abs(every_other<1>(Floats(low.raw), Floats(high.raw))));
}
inline Words leading_bits(const double* values) {
  return leading_bits(load(values), load(values + kLanes));
}

// The lanes of a set in that order.
inline Words among(const LaneSet& set, int lane) {
  Words lane_bit{};
#pragma GCC unroll 16
  for (int i = 0; i < kFloatLanes; ++i) lane_bit[i] = 1 << (i % 4 / 2 * kLanes + i / 4 * 2 + i % 2);
  const auto bits = static_cast<int>(set.words[lane / kWordLanes] >> lane % kWordLanes);
  return (lane_bit & bits) == lane_bit;
}

inline void store_in_order(void* out, Words x) {
  const Floats ordered = in_order(Floats(x));
  __builtin_memcpy(out, &ordered, sizeof ordered);
}

// The levels and the keys of a vector of lanes. With kAllCount every lane is selected and finite,
// and with kAllPass it also passes.
template <bool kAllCount, bool kAllPass>
struct Placed {
  [[gnu::always_inline]] Placed(const HistogramInput& in, const BlockVerdicts& verdicts, int lane) {
    constexpr int kOne = 0x3ff0, kInfinite = 0x7ff0, kNan = 0x7ff8;  // As levels.
    const auto lesser = [](Words x, int y) { return x < y ? x : y; };
    const auto share_at = [&](int at) {
      const Doubles error = load(verdicts.error + at);
      return select(error > 0.0, error / load(verdicts.allowed + at), 0.0);
    };
    const Words passed = kAllPass ? ~Words{} : among(verdicts.passed, lane);
    const Words error = leading_bits(verdicts.error + lane);
    const Words share = leading_bits(share_at(lane), share_at(lane + kLanes)) >> 16;
    const Words if_failed = lesser(share > kOne ? share : kOne + 1, kInfinite);
    levels = error >> 16 | (passed ? lesser(share, kOne) : if_failed) << 16;

    const Words column = leading_bits(in.sizes + lane) >> 19 << 1 | (~passed & 1);
    const Words row = error >> (31 - KeyCounter::kErrorBits);
    bins = column << KeyCounter::kErrorBits | row;
    // Keys within 15 octaves of each other do not collide, and zeros lie far from values near 1.
    counters = ((column << 8) + (column << 2) + row) & (KeyCounter::kCounters - 1);
    if constexpr (kAllCount) {
      levels += 0x10001;
    } else {
      const Words finite = among(in.finite, lane), selected = among(in.selected, lane);
      levels = selected & ((finite ? levels : ~passed & kNan * 0x10001) + 0x10001);
      bins |= ~(finite & selected);
      counters &= finite & selected;
    }
  }

  Words levels, bins, counters;
};

template <bool kAllCount, bool kAllPass>
void count_keys(const HistogramInput& given, const BlockVerdicts& verdicts, int words,
                KeyCounter* counters, HistogramPlaces& places) {
  const HistogramInput in = given;
  constexpr int kLag = 4 * kFloatLanes;
  alignas(64) std::uint64_t keys[2 * kLag];
  alignas(64) std::uint32_t offsets[2 * kLag];
  const auto place = [&](unsigned lane) __attribute__((always_inline)) {
    prefetch_at(in.codes.actual.codes, (lane + 3 * kBlockLanes) * in.actual_bytes);
    prefetch_at(in.codes.expected.codes, (lane + 3 * kBlockLanes) * in.expected_bytes);
    const Placed<kAllCount, kAllPass> placed(in, verdicts, lane);
    store_in_order(places.levels + lane, placed.levels);
    store_in_order(offsets + lane % (2 * kLag), placed.counters * int{sizeof(KeyCounter)});

    // Interleaving within 16 bytes undoes every_other().
    constexpr auto kLow = [](int i) { return i / 4 * 4 + i % 4 / 2 + i % 2 * kFloatLanes; };
    constexpr auto kHigh = [](int i) { return i / 4 * 4 + i % 4 / 2 + i % 2 * kFloatLanes + 2; };
    const Words allowed = leading_bits(verdicts.allowed + lane);
    const Words low = shuffle<kLow>(allowed, placed.bins);
    const Words high = shuffle<kHigh>(allowed, placed.bins);
    __builtin_memcpy(keys + lane % (2 * kLag), &low, sizeof low);
    __builtin_memcpy(keys + lane % (2 * kLag) + kLanes, &high, sizeof high);
  };
  int misses = 0;
  const bool counts = !places.has_bins;
  const auto add = [&](unsigned lane) __attribute__((always_inline)) {
    const unsigned long first = lane % (2 * kLag);
#pragma GCC unroll 16
    for (int i = 0; i < kFloatLanes; ++i) {
      const std::uint64_t key = keys[first + i];
      auto* counter = reinterpret_cast<KeyCounter*>(reinterpret_cast<std::byte*>(counters) +
                                                    offsets[first + i]);
      if (key - counter->least <= counter->span) [[likely]] {
        ++counter->count;
      } else {
        places.missed[misses++] = {key, static_cast<int>(counter - counters)};
      }
    }
  };

  // The counting lags behind, so that its scalar work overlaps with the vector work.
  for (int lane = 0; lane < words * kWordLanes + kLag; lane += kFloatLanes) {
    if (lane < words * kWordLanes) place(lane);
    if (lane >= kLag && counts) add(lane - kLag);
  }
  places.misses = misses;
}

bool has_subnormals(const double* values, int words) {
  Bits found{};
  for_each_vector(words, [&](int lane) {
    const Doubles size = abs(load(values + lane));
    found |= bits_of(select(size < DBL_MIN, size, 0.0));
  });
  return !is_zero(found);
}

void place_in_histogram(const HistogramInput& in, const BlockVerdicts& verdicts, int words,
                        KeyCounter* counters, HistogramPlaces& places) {
  const bool has_doubles = in.actual_bytes == 8 || in.expected_bytes == 8;
  places.has_bins =
      in.imaginary.actual ||
      (has_doubles && (has_subnormals(verdicts.error, words) || has_subnormals(in.sizes, words)));
  if (places.has_bins) find_bins(in, verdicts, words, places);
  const int lanes = words * kWordLanes;
  const bool all_count = count(in.selected) == lanes && count(in.finite) == kBlockLanes;
  const auto run = !all_count                       ? count_keys<false, false>
                   : count(verdicts.passed) < lanes ? count_keys<true, false>
                                                    : count_keys<true, true>;
  run(in, verdicts, words, counters, places);
}

}  // namespace
}  // namespace ulpcheck
