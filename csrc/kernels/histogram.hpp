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

// The top 32 bits of two vectors of doubles, in the order of every_other().
inline UnsignedWords leading_bits(Floats low, Floats high) {
  return UnsignedWords(every_other<1>(low, high));
}
inline UnsignedWords leading_bits(const double* values) {
  return leading_bits(load_as<Floats>(values), load_as<Floats>(values + kLanes));
}

// The lane that stands at this place in that order.
constexpr int lane_at(int place) { return place % 4 / 2 * kLanes + place / 4 * 2 + place % 2; }

// The lanes of a set in that order.
inline Words among(const LaneSet& set, int lane) {
  Words lane_bit{};
#pragma GCC unroll 16
  for (int i = 0; i < kFloatLanes; ++i) lane_bit[i] = 1 << lane_at(i);
  const auto bits = static_cast<int>(set.words[lane / kWordLanes] >> lane % kWordLanes);
  return (lane_bit & bits) == lane_bit;
}

// The keys of a vector of lanes. An x86 can scale twice a counter's number to both of its arrays.
struct Keys {
  std::uint64_t of_lane[kFloatLanes];
  std::uint32_t twice_counter[kFloatLanes];  // In the order of every_other().
};

// Gives a block's levels and keys. With kAllCount every lane is selected and finite, and with
// kAllPass it also passes.
template <bool kAllCount, bool kAllPass>
struct Placer {
  [[gnu::always_inline]] Words passed(int lane) const {
    return kAllPass ? ~Words{} : among(verdicts.passed, lane);
  }

  [[gnu::always_inline]] Floats shares(long lane) const {
    return Floats((load(verdicts.error + lane) / load(verdicts.allowed + lane)).raw);
  }

  [[gnu::always_inline]] Words levels(int lane, UnsignedWords error, UnsignedWords quotient) const {
    constexpr int kLevel = 1 << 16;  // One level of a share, which takes the high half.
    constexpr int kOne = 0x3ff0 * kLevel, kInfinite = 0x7ff0 * kLevel, kNan = 0x7ff8;
    Words share = Words(quotient) & 0x7fff * kLevel;
    share &= ~(share > kInfinite);  // No error uses none of no allowance.
    const Words one = kOne + Words{}, beyond = one + kLevel;
    share = passed(lane) ? (share < one ? share : one) : (share > beyond ? share : beyond);
    const Words both = share | Words(error >> 16);
    if constexpr (kAllCount) return both + 0x10001;
    const Words or_nan = among(in.finite, lane) ? both : ~passed(lane) & kNan * 0x10001;
    return among(in.selected, lane) & (or_nan + 0x10001);
  }

  [[gnu::always_inline]] void find_keys(long lane, UnsignedWords error, Keys& keys) const {
    const UnsignedWords column = leading_bits(in.sizes + lane) >> 2 & 0xfff << 17;
    Words bins =
        Words(column | error >> (31 - KeyCounters::kErrorBits)) | (~passed(lane) & 1 << 16);

    // Keys within 15 octaves of each other do not collide, and zeros lie far from values near 1.
    constexpr int kWeights = 2 * (260 << 16 | 1);
    Words twice_counter = Words(simd::multiply_pairs(Bits(bins), Bits(kWeights + Words{}))) &
                          2 * (KeyCounters::kCount - 1);
    if constexpr (!kAllCount) {
      const Words counts = among(in.finite, lane) & among(in.selected, lane);
      bins = counts ? bins : KeyCounters::kSkipped, twice_counter &= counts;
    }
    __builtin_memcpy(keys.twice_counter, &twice_counter, sizeof twice_counter);

    // Interleaving within 16 bytes undoes every_other().
    constexpr auto kLow = [](int i) { return i / 4 * 4 + i % 4 / 2 + i % 2 * kFloatLanes; };
    constexpr auto kHigh = [](int i) { return i / 4 * 4 + i % 4 / 2 + i % 2 * kFloatLanes + 2; };
    const Words allowed = Words(leading_bits(verdicts.allowed + lane)) & INT32_MAX;
    const Words low = shuffle<kLow>(allowed, bins), high = shuffle<kHigh>(allowed, bins);
    __builtin_memcpy(keys.of_lane, &low, sizeof low);
    __builtin_memcpy(keys.of_lane + kLanes, &high, sizeof high);
  }

  const HistogramInput in;
  const BlockVerdicts& verdicts;
};

// The sign bits of the result are clear if the counter takes the key.
using KeyRoom = std::uint64_t __attribute__((vector_size(sizeof(KeyCounters::Range))));
inline KeyRoom room_for(std::uint64_t key, const KeyCounters& counters, std::size_t twice_counter) {
  return key -
         load_as<KeyRoom>(reinterpret_cast<const std::byte*>(counters.ranges) + 8 * twice_counter);
}
inline bool is_clear(KeyRoom room) { return is_zero(room & kSignBit); }

[[gnu::noinline, gnu::cold]] void take_back_misses(const Keys& keys, KeyCounters& counters,
                                                   HistogramPlaces& places) {
  for (int i = 0; i < kFloatLanes; ++i) {
    const std::uint64_t key = keys.of_lane[lane_at(i)];
    if (is_clear(room_for(key, counters, keys.twice_counter[i]))) continue;
    const int counter = keys.twice_counter[i] / 2;
    --counters.counts[counter];
    places.missed[places.misses++] = {key, counter};
  }
}

// A branch for each key would take twice as long.
[[gnu::always_inline]] inline void add_keys(const Keys& keys, KeyCounters& counters,
                                            HistogramPlaces& places) {
  KeyRoom rooms{};
#pragma GCC unroll 16
  for (int i = 0; i < kFloatLanes; ++i) {
    const std::size_t twice = keys.twice_counter[i];
    rooms |= room_for(keys.of_lane[lane_at(i)], counters, twice);
    ++*reinterpret_cast<std::uint32_t*>(reinterpret_cast<std::byte*>(counters.counts) + 2 * twice);
  }
  if (!is_clear(rooms)) take_back_misses(keys, counters, places);
}

// The counting lags behind, so that its scalar work hides the latency of the divisions.
template <bool kAllCount, bool kAllPass>
void count_keys(const HistogramInput& in, const BlockVerdicts& verdicts, int words,
                KeyCounters& counters, HistogramPlaces& places) {
  const Placer<kAllCount, kAllPass> placer{in, verdicts};
  constexpr int kLag = 4;
  alignas(64) Keys keys[2 * kLag];
  const int vectors = words * kWordLanes / kFloatLanes;
  const int first_counting = places.has_bins ? vectors : kLag;
  const std::byte* actual = in.codes.actual.codes;
  const std::byte* expected = in.codes.expected.codes;
  const long actual_bytes = in.actual_bytes, expected_bytes = in.expected_bytes;
  const long within_line = 64 / (actual_bytes > expected_bytes ? actual_bytes : expected_bytes) - 1;
  places.misses = 0;
  for (long vector = 0; vector < vectors; ++vector) {
    const long lane = vector * kFloatLanes;
    const Floats low = placer.shares(lane), high = placer.shares(lane + kLanes);
    if ((lane & within_line) == 0) {
      prefetch_at(actual, (lane + 3 * kBlockLanes) * actual_bytes);
      prefetch_at(expected, (lane + 3 * kBlockLanes) * expected_bytes);
    }
    if (vector >= first_counting)
      add_keys(keys[(vector - kLag) & (2 * kLag - 1)], counters, places);
    const UnsignedWords error = leading_bits(verdicts.error + lane);
    placer.find_keys(lane, error, keys[vector & (2 * kLag - 1)]);
    const Floats levels = in_order(Floats(placer.levels(lane, error, leading_bits(low, high))));
    __builtin_memcpy(places.levels + lane, &levels, sizeof levels);
  }
  for (int vector = vectors - kLag; !places.has_bins && vector < vectors; ++vector) {
    add_keys(keys[vector & (2 * kLag - 1)], counters, places);
  }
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
                        KeyCounters& counters, HistogramPlaces& places) {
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
