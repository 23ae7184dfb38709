// The errors and allowances that the rules are made of, as docs/rules.md defines them.
#pragma once

#include "kernels/lanes.hpp"

namespace ulpcheck {
namespace {

// Returns choose<formula>(), so that a kernel's loop is compiled for each formula from kFirst to
// kLast.
template <Formula kFirst, Formula kLast, typename Choose>
auto for_formula(Formula formula, Choose choose) {
  if constexpr (kFirst != kLast) {
    constexpr auto kNext = static_cast<Formula>(static_cast<int>(kFirst) + 1);
    if (formula != kFirst) return for_formula<kNext, kLast>(formula, choose);
  }
  return choose.template operator()<kFirst>();
}

// One vector of a block's pairs.
struct Pair {
  Doubles actual;
  Doubles expected;
  Doubles difference;
  Doubles outward;
};

[[gnu::always_inline]] inline Pair load_pair(const Pairs& pairs, int lane) {
  const Doubles actual = load(pairs.actual + lane), expected = load(pairs.expected + lane);
  if (!pairs.difference) return {actual, expected, actual - expected, actual - expected};
  return {actual, expected, load(pairs.difference + lane), load(pairs.outward + lane)};
}

// The product of two numbers that are not negative, where infinity times zero is zero.
inline Doubles times(Doubles x, Doubles y) { return max(x * y, 0.0); }

inline Doubles ulp_at(const Precision& precision, Doubles expected) {
  return max(binade(expected) * precision.epsilon, precision.min_ulp);
}

inline Doubles close_allowance(const Tolerance& tolerance, Doubles magnitude) {
  return tolerance.absolute + times(tolerance.relative, magnitude);
}

inline Doubles abs_error_allowance(const Criterion& criterion, Doubles magnitude, Doubles bound) {
  const bool band = criterion.tolerance.underflow == Underflow::kBand;
  const Doubles floored = max(magnitude, band ? 0 : criterion.precision.min_normal);
  return times(criterion.abs_error_scale, max(floored * bound, criterion.tolerance.absolute));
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
