// Measures the errors of a block, whatever the rule.
#pragma once

#include "kernels/formulas.hpp"
#include "kernels/select.hpp"

namespace ulpcheck {
namespace {

Figures measure(const Precision& precision, const Pairs& pairs, const LaneSet& selected,
                int words) {
  Doubles absolute = 0.0, relative = 0.0, ulps = 0.0;
  for_each_vector(words, [&](int lane) {
    const Pair pair = load_pair(pairs, lane);
    const Mask counts = mask_at(selected, lane) & is_finite(pair.actual) & is_finite(pair.expected);
    const Doubles error = select(counts, abs(pair.difference), 0.0);
    const Doubles magnitude = abs(pair.expected);
    // The running maximum goes second, so that it survives a NaN.
    absolute = max(error, absolute);
    relative = max(select(magnitude > 0.0, error / magnitude, 0.0), relative);
    ulps = max(error / ulp_at(precision, magnitude), ulps);
  });
  return {largest_lane(absolute), largest_lane(relative), largest_lane(ulps)};
}

NonFinite find_non_finite(const Pairs& pairs, int words) {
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

// Exact for integers up to 2^50: their quotient cannot round across a half.
void wrapped_distances(const Pairs& pairs, double period, int words, double* distances) {
  for_each_vector(words, [&](int lane) {
    const Doubles distance = abs(load_pair(pairs, lane).difference);
    const Doubles nearest_multiple = ((distance / period + 0x1p52) - 0x1p52) * period;
    store(distances + lane, abs(distance - nearest_multiple));
  });
}

}  // namespace
}  // namespace ulpcheck
