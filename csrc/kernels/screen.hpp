// The fast path. It clears lanes that need no closer look, and never fails one.
#pragma once

#include "kernels/formulas.hpp"

namespace ulpcheck {
namespace {

// Unlike memcmp, this reads ahead into the next blocks.
bool same_lines(const std::byte* x, const std::byte* y, int lines) {
  if (__builtin_memcmp(x, y, 16) != 0) return false;  // Most blocks that differ end here.
  Bits differing{};
  for (int line = 0; line < 64 * lines; line += 64) {
    prefetch_ahead(x + line, 4);
    prefetch_ahead(y + line, 4);
    for (int at = line; at < line + 64; at += sizeof differing) {
      Bits x_bits, y_bits;
      __builtin_memcpy(&x_bits, x + at, sizeof x_bits);
      __builtin_memcpy(&y_bits, y + at, sizeof y_bits);
      differing |= x_bits ^ y_bits;
    }
  }
  std::uint64_t any = 0;
  for (int i = 0; i < kLanes; ++i) any |= differing[i];
  return any == 0;
}

template <Formula kFormula>
LaneSet screen_by(const Criterion criterion, const Envelope envelope, const Pairs pairs,
                  const double* bounds, int words) {
  return lanes_where(words, [&](int lane) {
    if (lane % 8 == 0) prefetch_ahead(pairs.expected + lane, sizeof(double));
    const Doubles actual = load(pairs.actual + lane), expected = load(pairs.expected + lane);
    const Doubles magnitude = abs(expected);

    Doubles limit = max(binade(expected) * envelope.per_binade, envelope.floor);
    limit = min(limit, magnitude * envelope.relative);
    if constexpr (kFormula == Formula::kClose) {
      limit = min(limit, close_allowance(criterion.tolerance, magnitude));
    } else if constexpr (kFormula == Formula::kPerElement) {
      limit = min(limit, load(bounds + lane));
    } else if constexpr (kFormula == Formula::kAbsError) {
      const Doubles allowance = abs_error_allowance(criterion, magnitude, load(bounds + lane));
      limit = min(limit, allowance * kJustBelowOne);
    }
    // This comes last, so that the limit is finite whatever NaNs arose above.
    limit = min(limit, envelope.absolute);

    // A subnormal limit may have been rounded up. Adding DBL_MIN keeps it from clearing anything.
    return (abs(actual - expected) + DBL_MIN <= limit) | equal(actual, expected);
  });
}

LaneSet screen(const Criterion& criterion, const Envelope& envelope, const Pairs& pairs,
               const double* bounds, int words) {
  switch (criterion.tolerance.formula) {
    case Formula::kUlp:  // The envelope holds all of this rule.
      return screen_by<Formula::kUlp>(criterion, envelope, pairs, bounds, words);
    case Formula::kAbsError:
      return screen_by<Formula::kAbsError>(criterion, envelope, pairs, bounds, words);
    case Formula::kClose:
      return screen_by<Formula::kClose>(criterion, envelope, pairs, bounds, words);
    case Formula::kPerElement:
      return screen_by<Formula::kPerElement>(criterion, envelope, pairs, bounds, words);
  }
  return {};
}

}  // namespace
}  // namespace ulpcheck
