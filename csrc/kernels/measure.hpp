// Measures the errors of a block, whatever the rule.
#pragma once

#include "kernels/blocks.hpp"
#include "kernels/select.hpp"

namespace ulpcheck {
namespace {

Maxima measure(const Precision& precision, const Pairs& pairs, const LaneSet& selected, int words,
               ErrorPlanes& planes) {
  Doubles absolute = 0.0, relative = 0.0, ulps = 0.0;
  for_each_vector(words, [&](int lane) {
    const Errors errors = errors_of(precision, load_pair(pairs, lane), mask_at(selected, lane));
    store(planes.of_kind[0] + lane, errors.absolute);
    store(planes.of_kind[1] + lane, errors.relative);
    store(planes.of_kind[2] + lane, errors.ulps);
    absolute = max(errors.absolute, absolute);
    relative = max(errors.relative, relative);
    ulps = max(errors.ulps, ulps);
  });
  return {largest_lane(absolute), largest_lane(relative), largest_lane(ulps)};
}

NonFinite find_non_finite(const Pairs& pairs, int words) {
  // Nearly every block is all finite, and its differences show that sooner.
  Bits zeros{};
#pragma GCC unroll 8
  for (int lane = 0; lane < words * kWordLanes; lane += kLanes) {
    zeros |= bits_of((load(pairs.actual + lane) - load(pairs.expected + lane)) * 0.0);
  }
  if (is_zero(zeros & ~kSignBit)) return {};

  const LaneSet non_finite = lanes_where(words, [&](int lane) {
    return ~(is_finite(load(pairs.actual + lane)) & is_finite(load(pairs.expected + lane)));
  });
  if (count(non_finite) == 0) return {};
  return {non_finite, lanes_where(words, [&](int lane) {
            return either_nan(load(pairs.actual + lane), load(pairs.expected + lane));
          })};
}

void moduli(const Pairs& real, const Pairs& imaginary, int words, double* of_expected,
            double* of_difference) {
  for_each_vector(words, [&](int lane) {
    const Pair x = load_pair(real, lane), y = load_pair(imaginary, lane);
    // Finite parts can have a modulus that overflows, and that would allow any error.
    store(of_expected + lane, min(modulus(x.expected, y.expected), DBL_MAX));
    store(of_difference + lane, modulus(x.difference, y.difference));
  });
}

// Distances modulo `period`. Exact for integers up to 2^50: no quotient rounds across a half.
void wrapped_distances(const Pairs& pairs, double period, int words, double* distances) {
  for_each_vector(words, [&](int lane) {
    const Doubles distance = abs(load_pair(pairs, lane).difference);
    const Doubles nearest_multiple = ((distance / period + 0x1p52) - 0x1p52) * period;
    store(distances + lane, abs(distance - nearest_multiple));
  });
}

}  // namespace
}  // namespace ulpcheck
