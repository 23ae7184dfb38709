// Judges the elements that the prefilter did not clear, and keeps what a report needs of them.
//
// Each warp has its own WarpTally in shared memory. All threads of a warp call these functions
// together, each with an element of its own, and `is_active` false if it has none.
#pragma once

#include "cuda/device/prefilter.cuh"

namespace ulpcheck::cuda {

__forceinline__ int warp_lane() { return threadIdx.x % kWarpThreads; }
__forceinline__ unsigned lanes_where(bool holds) { return __ballot_sync(~0u, holds); }

template <typename Value, typename Combine>
__forceinline__ Value reduce_over_warp(Value value, Combine combine) {
#pragma unroll
  for (int distance = kWarpThreads / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(~0u, value, distance));
  }
  return value;
}

// Lets one thread change the warp's WarpTally, while no other reads them.
template <typename Change>
__forceinline__ void in_lane(int lane, Change change) {
  __syncwarp();
  if (warp_lane() == lane) change();
  __syncwarp();
}

struct WarpTally {
  Maxima maxima;  // At least the warp's own, and at most those of the whole tensor.
  Extremes extremes;
  unsigned long long checked, mismatches, nan_mismatches, inf_mismatches, flushed_mismatches,
      cap_mismatches;
  bool has_number, has_nonzero, needs_host;
};

inline void clear(WarpTally& found, const Launch& launch) {
  found.maxima = launch.maxima_so_far;
  found.extremes.peaks = {launch.maxima_so_far};
  constexpr Rank kLowest{true, {-1, 0}, kNoIndex};
  found.extremes.first.rank = found.extremes.first_beyond_cap.rank = kLowest;
  for (Miss& miss : found.extremes.worst) miss.rank = kLowest;
  found.checked = found.mismatches = found.nan_mismatches = found.inf_mismatches = 0;
  found.flushed_mismatches = found.cap_mismatches = 0;
  found.has_number = found.has_nonzero = found.needs_host = false;
}

inline void add_to_worst(Extremes& extremes, const Miss& miss) {
  int place = kWorstKept;
  for (; place > 0 && outranks(miss.rank, extremes.worst[place - 1].rank); --place) {
    if (place < int{kWorstKept}) extremes.worst[place] = extremes.worst[place - 1];
  }
  if (place < int{kWorstKept}) extremes.worst[place] = miss;
}

// Returns the largest value of the warp. atomicMax also returns what other warps have found, which
// lets this warp's prefilter clear more.
inline double raise_maximum(double& figure, unsigned long long& total, double value) {
  value = reduce_over_warp(value, [](double x, double y) { return fmax(x, y); });
  in_lane(0, [&] {
    if (!(value > figure)) return;
    const auto before = atomicMax(&total, __builtin_bit_cast(unsigned long long, value));
    figure = fmax(value, __builtin_bit_cast(double, before));
  });
  return value;
}

// As Peaks::open_ties(). Where another warp holds a maximum, its index is not known.
__forceinline__ unsigned open_ties(const WarpTally& found, std::int64_t lowest_index) {
  const Peaks& own = found.extremes.peaks;
  unsigned ties = own.open_ties(lowest_index);
#pragma unroll
  for (int kind = 0; kind < kErrorKinds; ++kind) {
    ties |= (maximum_of(own, kind) < maximum_of(found.maxima, kind)) << kind;
  }
  return ties;
}

inline void raise_peak(WarpTally& found, const Launch& launch, int kind, double error,
                       std::int64_t index) {
  const double most =
      raise_maximum(maximum_of(found.maxima, kind), launch.totals->maxima[kind], error);
  const bool is_peak = error == most && most == maximum_of(found.maxima, kind) &&
                       found.extremes.peaks.is_beaten_by(kind, error, index);
  if (!lanes_where(is_peak)) return;
  const long long lowest = reduce_over_warp<long long>(
      is_peak ? index : kNoIndex, [](long long x, long long y) { return x < y ? x : y; });
  in_lane(0, [&] { found.extremes.peaks.offer(kind, most, lowest); });
}

__forceinline__ void record_maxima(WarpTally& found, const Launch& launch, const Pair& pair,
                                   const Judged& judged, std::int64_t index, bool is_active) {
  const Maxima bars = just_below(found.maxima, open_ties(found, index));
  if (!lanes_where(is_active && !raises_no_maximum(bars, launch.precision, pair, judged))) return;
  const Errors errors = errors_of(launch.precision, pair, {is_active});
  raise_peak(found, launch, 0, scalar(errors.absolute), index);
  raise_peak(found, launch, 1, scalar(errors.relative), index);
  raise_peak(found, launch, 2, scalar(errors.ulps), index);
  if constexpr (kMeasuresTolerance) {
    const Doubles used = share_used(judged.error, judged.allowed, {is_active && judged.passed});
    raise_maximum(found.maxima.tolerance_used, launch.totals->maxima[3], scalar(used));
  }
}

__forceinline__ Miss describe(const Launch& launch, const Element& element, const Rank& rank,
                              const Judged& judged) {
  const Pair pair = pair_of(element);
  const double ulps = scalar(errors_of(launch.precision, pair, {true}).ulps);
  return {rank,
          {scalar(pair.actual), scalar(pair.expected)},
          {element.codes[kActual], element.codes[kExpected]},
          judged.error,
          judged.allowed,
          rank.finite ? ulps : __builtin_bit_cast(double, ~std::uint64_t{0} >> 1)};
}

__forceinline__ void keep_first(Miss& first, const Launch& launch, const Element& element,
                                const Rank& rank, const Judged& judged, bool is_active) {
  while (const unsigned earlier = lanes_where(is_active && rank.index < first.rank.index)) {
    in_lane(__ffs(earlier) - 1, [&] { first = describe(launch, element, rank, judged); });
  }
}

// Highest lane first: where errors grow along the tensor, lower lanes then need no insertion.
__forceinline__ void keep_worst(Extremes& extremes, const Launch& launch, const Element& element,
                                const Rank& rank, const Judged& judged, bool is_active) {
  const Rank& bar = extremes.worst[kWorstKept - 1].rank;
  while (const unsigned worse = lanes_where(is_active && outranks(rank, bar))) {
    in_lane(kWarpThreads - 1 - __clz(worse), [&] {
      add_to_worst(extremes, describe(launch, element, rank, judged));
      is_active = false;
    });
  }
}

__noinline__ void examine(WarpTally& found, const Launch& launch, std::uint64_t number,
                          bool is_active) {
  const Position position(launch, is_active ? number : 0);
  const Element element = element_at(launch, position);
  if (lanes_where(is_active && needs_host(element))) in_lane(0, [&] { found.needs_host = true; });

  const Pair pair = pair_of(element);
  const Judged judged = judge(Rule{}, launch, element);
  record_maxima(found, launch, pair, judged, position.index(), is_active);
  const bool failed = is_active && !judged.passed;
  const unsigned failures = lanes_where(failed);
  if (!failures) return;

  const bool finite = (is_finite(pair.actual) & is_finite(pair.expected)).raw;
  const unsigned special = lanes_where(failed && !finite);
  const unsigned nan =
      special ? lanes_where(failed && either_nan(pair.actual, pair.expected).raw) : 0;
  const unsigned flushed = lanes_where(failed && judged.passed_if_flushing);
  const Judged by_cap = judge(Cap{}, launch, element);
  const unsigned beyond_cap = kHasCap ? lanes_where(failed && !by_cap.passed) : 0;
  in_lane(0, [&] {
    found.mismatches += __popc(failures);
    if (special) found.nan_mismatches += __popc(nan);
    if (special) found.inf_mismatches += __popc(special & ~nan);
    if (flushed) found.flushed_mismatches += __popc(flushed);
    if (beyond_cap) found.cap_mismatches += __popc(beyond_cap);
  });
  if (!launch.extremes) return;

  Extremes& extremes = found.extremes;
  const Severity severity{scalar(ratio(judged.error, judged.allowed)), judged.error};
  const Rank rank{finite, finite ? severity : Severity{0, 0}, position.index()};
  keep_first(extremes.first, launch, element, rank, judged, failed);
  keep_worst(extremes, launch, element, rank, judged, failed);
  if (beyond_cap) {
    keep_first(extremes.first_beyond_cap, launch, element, rank, by_cap, failed && !by_cap.passed);
  }
}

// Judges a zero in place of the value under test, as Worker::probe_zero_output does. Returns
// whether an output of all zeros is now known to fail.
__noinline__ bool probe_zero_output(WarpTally& found, const Launch& launch, std::uint64_t number,
                                    bool is_active) {
  Element element = element_at(launch, Position(launch, is_active ? number : 0));
  element.codes[kActual] = 0;
  const double expected = double_of<kExpected>(element);
  const bool failed = is_active && !judge(Rule{}, launch, element).passed;
  const bool has_number = lanes_where(is_active && expected == expected);
  const bool has_nonzero = lanes_where(is_active && expected != 0);
  std::int64_t count = __popc(lanes_where(failed));
  if (kHasCap && lanes_where(failed && !judge(Cap{}, launch, element).passed)) {
    count += launch.zero_budget;
  }
  bool is_settled = false;
  in_lane(0, [&] {
    found.has_number |= has_number;
    found.has_nonzero |= has_nonzero;
    // All-NaN references never end the probe, so stop adding past the budget to avoid overflow.
    unsigned long long& total = launch.totals->zero_mismatches;
    const std::int64_t before = count ? atomicAdd(&total, 0ull) : 0;
    if (count && before <= launch.zero_budget) atomicAdd(&total, count);
    is_settled = found.has_number && before + count > launch.zero_budget;
  });
  return lanes_where(is_settled);
}

inline void merge(WarpTally& into, const WarpTally& other) {
  into.checked += other.checked;
  into.has_number |= other.has_number;
  into.has_nonzero |= other.has_nonzero;
  into.needs_host |= other.needs_host;
  into.extremes.peaks.merge(other.extremes.peaks);
  if (!other.mismatches) return;
  into.mismatches += other.mismatches;
  into.nan_mismatches += other.nan_mismatches;
  into.inf_mismatches += other.inf_mismatches;
  into.flushed_mismatches += other.flushed_mismatches;
  into.cap_mismatches += other.cap_mismatches;
  const auto keep_earlier = [](Miss& kept, const Miss& miss) {
    if (miss.rank.index < kept.rank.index) kept = miss;
  };
  keep_earlier(into.extremes.first, other.extremes.first);
  keep_earlier(into.extremes.first_beyond_cap, other.extremes.first_beyond_cap);
  for (const Miss& miss : other.extremes.worst) add_to_worst(into.extremes, miss);
}

// Whether no other block has yet beaten one of this block's peaks.
inline bool may_hold_a_peak(const Peaks& peaks, Totals& totals) {
  for (int kind = 0; kind < kErrorKinds; ++kind) {
    const auto own = __builtin_bit_cast(unsigned long long, maximum_of(peaks, kind));
    if (peaks.indices[kind] != Peaks::kNowhere && own >= atomicMax(&totals.maxima[kind], own)) {
      return true;
    }
  }
  return false;
}

// One thread of each block calls this, with the tallies of all its warps merged.
inline void publish(const WarpTally& found, const Launch& launch) {
  Totals& totals = *launch.totals;
  const auto add = [](unsigned long long& total, unsigned long long count) {
    if (count) atomicAdd(&total, count);
  };
  add(totals.finished_blocks, 1);
  add(totals.checked, found.checked);
  add(totals.mismatches, found.mismatches);
  add(totals.nan_mismatches, found.nan_mismatches);
  add(totals.inf_mismatches, found.inf_mismatches);
  add(totals.flushed_mismatches, found.flushed_mismatches);
  add(totals.cap_mismatches, found.cap_mismatches);
  if (found.has_number) atomicOr(&totals.has_number, 1u);
  if (found.has_nonzero) atomicOr(&totals.has_nonzero, 1u);
  if (found.needs_host) atomicOr(&totals.needs_host, 1u);
  if (launch.extremes && (found.mismatches || may_hold_a_peak(found.extremes.peaks, totals))) {
    launch.extremes[atomicAdd(&totals.listed_blocks, 1u)] = found.extremes;
  }
}

}  // namespace ulpcheck::cuda
