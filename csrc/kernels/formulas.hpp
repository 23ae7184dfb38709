// The errors and allowances that the rules are made of, as docs/rules.md defines them.
#pragma once

#include "kernels/lanes.hpp"

namespace ulpcheck {
namespace {

// One vector of pairs. The two differences are those of Pairs in kernels/kernels.hpp.
struct Pair {
  Doubles actual;
  Doubles expected;
  Doubles difference;
  Doubles outward;
};

// The product of two numbers that are not negative, where infinity times zero is zero.
inline Doubles times(Doubles x, Doubles y) { return max(x * y, 0.0); }

inline Doubles ulp_at(const Precision& precision, Doubles expected) {
  return max(binade(expected) * precision.epsilon, precision.min_ulp);
}

inline Doubles close_allowance(const RuleParams& params, Doubles magnitude) {
  return params.absolute + times(params.relative, magnitude);
}

inline Doubles abs_error_allowance(const AppliedRule& applied, Doubles magnitude, Doubles bound) {
  const bool band = applied.params.underflow == Underflow::kBand;
  const Doubles floored = max(magnitude, band ? 0 : applied.precision.min_normal);
  return times(applied.abs_error_scale, max(floored * bound, applied.params.absolute));
}

// The errors behind Maxima. Any may be NaN, which max() drops from its first argument.
struct Errors {
  Doubles absolute, relative, ulps;
};

// Each error is zero or NaN where `counts` is false, or a side is not finite.
[[gnu::always_inline]] inline Errors errors_of(const Precision& precision, const Pair& pair,
                                               Mask counts) {
  counts = counts & is_finite(pair.actual) & is_finite(pair.expected);
  const Doubles error = select(counts, abs(pair.difference), 0.0);
  const Doubles magnitude = abs(pair.expected);
  return {error, select(magnitude > 0.0, error / magnitude, 0.0),
          error / ulp_at(precision, magnitude)};
}

// The share of its allowance that a passing element uses, or zero if that is not from 0 to 1.
inline Doubles share_used(Doubles error, Doubles allowed, Mask counts) {
  const Doubles used = error / allowed;
  return select(counts & (used <= 1.0), used, 0.0);
}

// The ratio of a Severity. min() turns 0 / 0 into infinity.
inline Doubles ratio(Doubles error, Doubles allowed) { return min(error / allowed, kInfinity); }

// Whether x misses its allowance by more than y does. This picks the member of a joined rule whose
// error and allowance are reported.
inline Mask is_wider_miss(Doubles x_error, Doubles x_allowed, Doubles y_error, Doubles y_allowed) {
  // An exact zero, as in one part of a complex number, uses none of its allowance of zero.
  const Doubles x_miss = select(equal(x_error, 0.0), 0.0, ratio(x_error, x_allowed));
  const Doubles y_miss = select(equal(y_error, 0.0), 0.0, ratio(y_error, y_allowed));
  const Mask on_a_tie = (x_error > y_error) | (~(x_error < y_error) & (x_allowed < y_allowed));
  return (x_miss > y_miss) | (equal(x_miss, y_miss) & on_a_tie);
}

// sqrt(x^2 + y^2), scaled by a power of two so that the squares neither overflow nor vanish.
inline Doubles modulus(Doubles x, Doubles y) {
  const Doubles larger = max(abs(x), abs(y));
  const Mask huge = larger > 0x1p400, tiny = larger < 0x1p-400;
  const Doubles scale = select(huge, 0x1p-600, select(tiny, 0x1p600, 1.0));
  const Doubles unscale = select(huge, 0x1p600, select(tiny, 0x1p-600, 1.0));
  x = x * scale;
  y = y * scale;
  return sqrt(x * x + y * y) * unscale;
}

}  // namespace
}  // namespace ulpcheck
