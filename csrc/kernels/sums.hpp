// The sums over a block that the tests of a whole tensor need.
#pragma once

#include "kernels/blocks.hpp"
#include "kernels/tosa.hpp"

namespace ulpcheck {
namespace {

// Calls terms(lane, add) for each vector, where add(n, x) adds x to sum n. Every CPU keeps eight
// running totals for each sum, so the result does not depend on the width of its vectors.
template <int kSums, typename Terms>
[[gnu::always_inline]] inline void add_up(int lanes, double* sums, Terms terms) {
  constexpr int kColumns = 8, kParts = kColumns / kLanes;
  simd::Vector totals[kSums][kParts] = {};
  for (int row = 0; row < lanes; row += kColumns) {
#pragma GCC unroll 4
    for (int part = 0; part < kParts; ++part) {
      terms(row + part * kLanes, [&](int sum, Doubles term) { totals[sum][part] += term.raw; });
    }
  }
  for (int sum = 0; sum < kSums; ++sum) {
    sums[sum] = 0;
    for (int column = 0; column < kColumns; ++column) {
      sums[sum] += totals[sum][column / kLanes][column % kLanes];
    }
  }
}

inline bool is_everything(const LaneSet& lanes, int words) {
  std::uint64_t common = ~std::uint64_t{0};
  for (int word = 0; word < words; ++word) common &= lanes.words[word];
  return ~common == 0;
}

// Zeroes the lanes outside a set, and costs next to nothing if there are none.
class Keep {
 public:
  Keep(const LaneSet& lanes, int words) : lanes_(lanes), all_(is_everything(lanes, words)) {}
  Doubles operator()(int lane, Doubles x) const {
    return all_ ? x : select(mask_at(lanes_, lane), x, 0.0);
  }

 private:
  const LaneSet& lanes_;
  const bool all_;
};

ErrorSums sum_dot_errors(const AppliedRule& applied, const Pairs& given, const double* bounds,
                         const LaneSet& selected, int words) {
  const Pairs pairs = given;
  const Keep keep(selected, words);
  double sums[2];
  add_up<2>(words * kWordLanes, sums, [&](int lane, auto add) {
    const DotError error = dot_error(applied, load_pair(pairs, lane), load(bounds + lane));
    const Doubles z = keep(lane, error.scaled);
    add(0, z);
    add(1, z * z);
  });
  return {sums[0], sums[1]};
}

double sum_scatter(const Precision& precision, const Pairs& pairs, const double* deviations,
                   const LaneSet& finite, int words, double* terms, double* weights) {
  const Keep keep(finite, words);
  double sum;
  add_up<1>(words * kWordLanes, &sum, [&](int lane, auto add) {
    const Pair pair = load_pair(pairs, lane);
    const Doubles half_ulp = 0.5 * ulp_at(precision, pair.expected);
    const Doubles excess = abs(pair.difference) - half_ulp;
    const Doubles deviation = load(deviations + lane);
    const Doubles z = min(excess / deviation, kLargestScatter);
    // Independent errors add in squares, so the output's rounding comes off the square. Where that
    // rounding is far the larger, results beside a tie would weigh too much.
    const Doubles rounding = half_ulp / deviation;
    const Doubles square = z * (z + select(rounding <= 2.0, 2 * rounding, 0.0));
    const Doubles term =
        keep(lane, select(excess <= 0.0, 0.0, min(square, kLargestScatter * kLargestScatter)));
    add(0, term);
    store(terms + lane, term + 0x1p36 - 0x1p36);
    const Mask can_err = (deviation > 0.0) & is_finite(deviation);
    store(weights + lane, keep(lane, select(can_err | (term > 0.0), 1.0, 0.0)));
  });
  return sum;
}

Sizes largest_sizes(const Pairs& pairs, const LaneSet& finite, int words) {
  const Keep keep(finite, words);
  Doubles actual = 0.0, expected = 0.0, difference = 0.0;
  for_each_vector(words, [&](int lane) {
    const Pair pair = load_pair(pairs, lane);
    actual = max(keep(lane, abs(pair.actual)), actual);
    expected = max(keep(lane, abs(pair.expected)), expected);
    difference = max(keep(lane, abs(pair.difference)), difference);
  });
  return {largest_lane(actual), largest_lane(expected), largest_lane(difference)};
}

ShiftedSums sum_shifted(const Pairs& pairs, const Sizes& scales, int pivot, const LaneSet& finite,
                        int words) {
  const Keep keep(finite, words);
  const double actual_pivot = pairs.actual[pivot] * scales.actual;
  const double expected_pivot = pairs.expected[pivot] * scales.expected;
  double sums[6];
  add_up<6>(words * kWordLanes, sums, [&](int lane, auto add) {
    const Pair pair = load_pair(pairs, lane);
    const Doubles a = keep(lane, pair.actual * scales.actual - actual_pivot);
    const Doubles e = keep(lane, pair.expected * scales.expected - expected_pivot);
    const Doubles d = keep(lane, pair.difference * scales.difference);
    add(0, a);
    add(1, e);
    add(2, a * a);
    add(3, e * e);
    add(4, a * e);
    add(5, d * d);
  });
  return {sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]};
}

}  // namespace
}  // namespace ulpcheck
