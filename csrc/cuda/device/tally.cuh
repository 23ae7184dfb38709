// Judges and counts the elements that the prefilter did not clear.
//
// All threads of a warp call these functions together, each with the bits of its own elements.
#pragma once

#include "cuda/device/extremes.cuh"
#include "cuda/device/step.cuh"

namespace ulpcheck::cuda {

// Each warp has one, in shared memory.
struct WarpTally {
  Records records;
  unsigned long long counts[kCounts];
};

// The mismatches of a step are counted in the fields of one word, so that one sum adds them all.
constexpr int kFieldBits = 12;
constexpr unsigned long long field_of(Count count) { return 1ull << kFieldBits * count; }
static_assert(kFieldBits * (kCapMismatches + 1) <= 64);

__forceinline__ void judge_doubts(WarpTally& found, const Launch& launch, const Step& step,
                                  unsigned doubts, std::int64_t lowest_index) {
  Records& records = found.records;
  const Maxima bars = just_below(records.maxima, open_ties(records, lowest_index));
  unsigned long long fields = 0;
  unsigned notable = 0;  // The elements that may change more of the report than its counts.
  for (; doubts; doubts &= doubts - 1) {
    const unsigned bit = __ffs(doubts) - 1;
    const Position position(launch, step.number_of(launch, bit));
    const Element element = element_at(position);
    if (needs_host(element)) atomicOr(&launch.totals->needs_host, 1u);
    const Pair pair = pair_of(element);
    const Judged judged = judge(Rule{}, launch, element);
    bool is_notable = launch.lists_extremes && exceeds(bars, launch.precision, pair, judged);
    if (!judged.passed) {
      const bool is_beyond_cap = kHasCap && !judge(Cap{}, launch, element).passed;
      const Rank rank = rank_of(pair, judged, position.index());
      fields += field_of(kMismatches);
      if (judged.passed_if_flushing) fields += field_of(kFlushedMismatches);
      if (is_beyond_cap) fields += field_of(kCapMismatches);
      if (!rank.finite) {
        fields += either_nan(pair.actual, pair.expected).raw ? field_of(kNanMismatches)
                                                             : field_of(kInfMismatches);
      }
      is_notable |= launch.lists_extremes && would_be_listed(records.extremes, rank, is_beyond_cap);
    }
    notable |= unsigned{is_notable} << bit;
  }

  if (lanes_where(fields != 0)) {
    fields = sum_over_warp(fields);
    if (const int count = warp_lane(); count <= kCapMismatches) {
      found.counts[count] += fields >> kFieldBits * count & (1 << kFieldBits) - 1;
    }
  }
  for (; lanes_where(notable); notable &= notable - 1) {
    record(records, launch, step.number_of(launch, __ffs(notable) - 1), notable != 0, true);
  }
}

// Judges a zero in place of each value under test, as Worker::probe_zero_output does. Returns
// whether an output of all zeros is now known to fail.
__noinline__ bool probe_zero_output(WarpTally& found, const Launch& launch, Step step,
                                    unsigned probed) {
  bool has_number = false, has_nonzero = false, breaks_cap = false;
  std::int64_t failures = 0;
  for (; probed && !(has_number && failures > launch.zero_budget); probed &= probed - 1) {
    Element element = element_at(Position(launch, step.number_of(launch, __ffs(probed) - 1)));
    element.codes[kActual] = 0;
    const double expected = double_of<kExpected>(element);
    has_number |= expected == expected;
    has_nonzero |= expected != 0;
    if (judge(Rule{}, launch, element).passed) continue;
    ++failures;
    breaks_cap |= kHasCap && !judge(Cap{}, launch, element).passed;
  }
  failures = sum_over_warp(failures) + (lanes_where(breaks_cap) ? launch.zero_budget : 0);
  has_number = lanes_where(has_number);
  has_nonzero = lanes_where(has_nonzero);

  bool is_settled = false;
  in_lane(0, [&] {
    found.counts[kNumbers] |= has_number;
    found.counts[kNonzeros] |= has_nonzero;
    // All-NaN references never end the probe, so stop adding past the budget to avoid overflow.
    unsigned long long& total = launch.totals->zero_mismatches;
    const std::int64_t before = latest(total);
    if (failures && before <= launch.zero_budget) atomicAdd(&total, failures);
    is_settled = found.counts[kNumbers] && before + failures > launch.zero_budget;
  });
  return lanes_where(is_settled);
}

}  // namespace ulpcheck::cuda
