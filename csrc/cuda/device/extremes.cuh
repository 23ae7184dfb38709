// Keeps the largest errors, and the first and worst mismatches, for a report.
//
// Each warp has its own Records in shared memory. All its threads make the calls that change them
// together, each with a candidate of its own, and `is_active` false if it has none.
#pragma once

#include "cuda/device/prefilter.cuh"
#include "cuda/device/warp.cuh"

namespace ulpcheck::cuda {

struct Records {
  Maxima maxima;  // At least the warp's own, and at most those of the whole tensor.
  Extremes extremes;
};

inline void clear(Records& records, const Launch& launch) {
  records.maxima = launch.maxima_so_far;
  Extremes& extremes = records.extremes;
  extremes.peaks = {launch.maxima_so_far};
  constexpr Rank kLowest{true, {-1, 0}, kNoIndex};
  extremes.first.rank = extremes.first_beyond_cap.rank = kLowest;
  for (Miss& miss : extremes.worst) miss.rank = kLowest;
}

// As Peaks::open_ties(). Where another warp holds a maximum, its index is not known.
__forceinline__ unsigned open_ties(const Records& records, std::int64_t lowest_index) {
  const Peaks& own = records.extremes.peaks;
  unsigned ties = own.open_ties(lowest_index);
#pragma unroll
  for (int kind = 0; kind < kErrorKinds; ++kind) {
    ties |= (maximum_of(own, kind) < maximum_of(records.maxima, kind)) << kind;
  }
  return ties;
}

// raises_no_maximum() is quicker, but must doubt an error that equals a rounded quotient.
__forceinline__ bool exceeds(const Maxima& bars, const Precision& precision, const Pair& pair,
                             const Judged& judged) {
  if (raises_no_maximum(bars, precision, pair, judged)) return false;
  const Errors errors = errors_of(precision, pair, {true});
  return scalar(errors.absolute) > bars.max_abs_error ||
         scalar(errors.relative) > bars.max_rel_error || scalar(errors.ulps) > bars.max_ulp_error ||
         (kMeasuresTolerance &&
          scalar(share_used(judged.error, judged.allowed, {judged.passed})) > bars.tolerance_used);
}

__forceinline__ Rank rank_of(const Pair& pair, const Judged& judged, std::int64_t index) {
  if (!(is_finite(pair.actual) & is_finite(pair.expected)).raw) return {false, {0, 0}, index};
  // A GPU divides by zero very slowly, and Exact always allows zero.
  const double miss = judged.allowed == 0 ? kInfinity : scalar(ratio(judged.error, judged.allowed));
  return {true, {miss, judged.error}, index};
}

__forceinline__ bool would_be_listed(const Extremes& extremes, const Rank& rank,
                                     bool is_beyond_cap) {
  return rank.index < extremes.first.rank.index ||
         (is_beyond_cap && rank.index < extremes.first_beyond_cap.rank.index) ||
         outranks(rank, extremes.worst[kWorstKept - 1].rank);
}

__forceinline__ void keep_peak(Peaks& peaks, int kind, double error, std::int64_t index,
                               bool is_active) {
  while (const unsigned better = lanes_where(is_active && peaks.is_beaten_by(kind, error, index))) {
    in_lane(__ffs(better) - 1, [&] { peaks.offer(kind, error, index); });
  }
}

// describe() gives the Miss of this rank.
template <typename Describe>
__forceinline__ void keep_first(Miss& first, const Rank& rank, bool is_active, Describe describe) {
  while (const unsigned earlier = lanes_where(is_active && rank.index < first.rank.index)) {
    in_lane(__ffs(earlier) - 1, [&] { first = describe(); });
  }
}

// Highest lane first: where errors grow along the tensor, lower lanes then need no insertion.
template <typename Describe>
__forceinline__ void keep_worst(Miss (&worst)[kWorstKept], const Rank& rank, bool is_active,
                                Describe describe) {
  const Rank& bar = worst[kWorstKept - 1].rank;
  while (const unsigned worse = lanes_where(is_active && outranks(rank, bar))) {
    in_lane(kWarpThreads - 1 - __clz(worse), [&] {
      int place = kWorstKept - 1;
#pragma unroll 1
      for (; place > 0 && outranks(rank, worst[place - 1].rank); --place) {
        worst[place] = worst[place - 1];
      }
      worst[place] = describe();
      is_active = false;
    });
  }
}

__noinline__ void merge(Extremes& into, const Extremes& other, bool is_active) {
  const Peaks peaks = other.peaks;
  const Rank first = other.first.rank;
#pragma unroll
  for (int kind = 0; kind < kErrorKinds; ++kind) {
    keep_peak(into.peaks, kind, maximum_of(peaks, kind), peaks.indices[kind], is_active);
  }
  if (!lanes_where(is_active && first.index != kNoIndex)) return;
  keep_first(into.first, first, is_active, [&] { return other.first; });
  keep_first(into.first_beyond_cap, other.first_beyond_cap.rank, is_active,
             [&] { return other.first_beyond_cap; });
#pragma unroll 1
  for (const Miss& miss : other.worst) {
    keep_worst(into.worst, Rank{miss.rank}, is_active, [&] { return miss; });
  }
}

// Another block may change this total at any time.
template <typename Total>
__forceinline__ Total latest(const Total& total) {
  return *static_cast<const volatile Total*>(&total);
}

// Also learns what other warps have found, which lets this warp's prefilter clear more.
__forceinline__ void raise_maximum(double& figure, unsigned long long& total, double value) {
  value = reduce_over_warp(value, [](double x, double y) { return fmax(x, y); });
  in_lane(0, [&] {
    const double known = __builtin_bit_cast(double, latest(total));
    if (value > known) atomicMax(&total, __builtin_bit_cast(unsigned long long, value));
    figure = fmax(figure, fmax(value, known));
  });
}

__forceinline__ void record_maxima(Records& records, const Launch& launch, const Pair& pair,
                                   const Judged& judged, std::int64_t index, bool is_active) {
  const Maxima bars = just_below(records.maxima, open_ties(records, index));
  if (!lanes_where(is_active && !raises_no_maximum(bars, launch.precision, pair, judged))) return;
  const Errors errors = errors_of(launch.precision, pair, {is_active});
#pragma unroll 1
  for (int kind = 0; kind < kErrorKinds; ++kind) {
    const double error = scalar(kind == 0   ? errors.absolute
                                : kind == 1 ? errors.relative
                                            : errors.ulps);
    double& maximum = maximum_of(records.maxima, kind);
    raise_maximum(maximum, launch.totals->maxima[kind], error);
    keep_peak(records.extremes.peaks, kind, error, index, is_active && error == maximum);
  }
  if constexpr (kMeasuresTolerance) {
    const Doubles used = share_used(judged.error, judged.allowed, {is_active && judged.passed});
    raise_maximum(records.maxima.tolerance_used, launch.totals->maxima[3], scalar(used));
  }
}

// The errors of an element may be recorded twice, but its mismatch only once.
__noinline__ void record(Records& records, const Launch& launch, std::uint64_t number,
                         bool is_active, bool lists_mismatch) {
  const Position position(launch, is_active ? number : 0);
  const Element element = element_at(position);
  const Pair pair = pair_of(element);
  const Judged judged = judge(Rule{}, launch, element);
  is_active = is_active && is_selected(element);
  record_maxima(records, launch, pair, judged, position.index(), is_active);
  const bool failed = lists_mismatch && is_active && !judged.passed;
  if (!lanes_where(failed)) return;

  const Rank rank = rank_of(pair, judged, position.index());
  const double ulps = rank.finite ? scalar(errors_of(launch.precision, pair, {true}).ulps)
                                  : __builtin_bit_cast(double, ~std::uint64_t{0} >> 1);
  const auto miss_of = [&](const Judged& verdict) {
    return Miss{rank,
                {scalar(pair.actual), scalar(pair.expected)},
                {element.codes[kActual], element.codes[kExpected]},
                verdict.error,
                verdict.allowed,
                ulps};
  };
  Extremes& extremes = records.extremes;
  keep_first(extremes.first, rank, failed, [&] { return miss_of(judged); });
  keep_worst(extremes.worst, rank, failed, [&] { return miss_of(judged); });
  if constexpr (kHasCap) {
    const Judged by_cap = judge(Cap{}, launch, element);
    keep_first(extremes.first_beyond_cap, rank, failed && !by_cap.passed,
               [&] { return miss_of(by_cap); });
  }
}

}  // namespace ulpcheck::cuda
