// The verdict on an element: the one definition of every rule. Steps are those of docs/rules.md.
//
// Each test says what passes, so a NaN that nobody thought of fails.
#pragma once

#include "kernels/formulas.hpp"

namespace ulpcheck {
namespace {

struct Verdict {
  Mask passed;
  Mask flushed;  // Would pass under Underflow::kFlush, for being zero.
  Doubles allowed;
};

// `toward` and `away` are the bounds toward zero and away from it.
[[gnu::always_inline]] inline Verdict judge_interval(const Criterion& criterion, const Pair& pair,
                                                     Doubles toward, Doubles away) {
  const Precision& format = criterion.precision;
  const Underflow underflow = criterion.tolerance.underflow;
  const Doubles e = abs(pair.expected);

  // Step 2.
  const bool zero_allows_nothing =
      criterion.tolerance.formula == Formula::kUlp || underflow == Underflow::kBand;
  const Mask bounded = zero_allows_nothing ? (e <= DBL_MAX) & (e > 0.0) : e <= DBL_MAX;
  toward = select(bounded, toward, 0.0);
  away = select(bounded, away, 0.0);

  // Step 3, and step 6 for limits that steps 4 and 5 leave alone.
  const Doubles a = negate_by(pair.actual, pair.expected);
  const Doubles excess = negate_by(pair.outward, pair.expected);
  const Doubles allowed = select(excess < 0.0, toward, away);
  const Doubles lo = e - toward, hi = e + away;
  Mask above_lo = a >= lo, below_hi = a <= hi;
  if (format.compare_difference_from < kInfinity) {
    const Mask by_difference = e >= format.compare_difference_from;
    above_lo = select(by_difference, -excess <= toward, above_lo);
    below_hi = select(by_difference, excess <= away, below_hi);
  }
  if (all((lo >= format.min_normal) & (hi <= format.max))) {
    return {above_lo & below_hi, uniform(false), allowed};
  }

  // Step 4.
  const Mask hi_overflows = hi > format.max;
  below_hi = select(hi_overflows, a <= format.overflow, below_hi);
  above_lo = select(abs(lo) > format.max, a >= negate_by(format.overflow, lo), above_lo);

  // Step 5.
  const Mask lo_underflows = lo < format.min_normal;
  if (underflow == Underflow::kBand) {
    below_hi = select(bounded & (hi < format.min_normal), a <= format.min_normal, below_hi);
    above_lo = select(bounded & lo_underflows, a >= 0.0, above_lo);
  }
  const Mask flushed = uniform(format.may_flush) & equal(a, 0.0) & lo_underflows;

  Mask passed = above_lo & below_hi;
  if (underflow == Underflow::kFlush) passed = passed | flushed;
  if (format.overflows_to_nan) passed = passed | (is_nan(a) & hi_overflows);

  // Step 1. Every test above is false where e is NaN.
  if (criterion.tolerance.equal_nan) {
    passed = passed | (is_nan(e) & (is_nan(a) | uniform(format.saturates)));
  }
  return {passed, flushed, allowed};
}

[[gnu::always_inline]] inline Verdict judge_difference(const Tolerance& tolerance, const Pair& pair,
                                                       Doubles allowed) {
  const Mask finite_reference = is_finite(pair.expected);
  Mask passed = select(finite_reference, is_finite(pair.actual) & (abs(pair.outward) <= allowed),
                       equal(pair.actual, pair.expected));
  if (tolerance.equal_nan) passed = passed | (is_nan(pair.actual) & is_nan(pair.expected));
  return {passed, uniform(false), select(finite_reference, allowed, 0.0)};
}

template <Formula kFormula>
[[gnu::always_inline]] inline Verdict judge_vector(const Criterion& criterion, const Pair& pair,
                                                   const double* bounds, int lane) {
  const Tolerance& tolerance = criterion.tolerance;
  if constexpr (kFormula == Formula::kUlp) {
    const Doubles unit = ulp_at(criterion.precision, pair.expected);
    return judge_interval(criterion, pair, tolerance.ulps_toward * unit,
                          tolerance.ulps_away * unit);
  } else if constexpr (kFormula == Formula::kAbsError) {
    const Doubles bound = abs_error_allowance(criterion, abs(pair.expected), load(bounds + lane));
    return judge_interval(criterion, pair, bound, bound);
  } else if constexpr (kFormula == Formula::kClose) {
    return judge_difference(tolerance, pair, close_allowance(tolerance, abs(pair.expected)));
  } else {
    return judge_difference(tolerance, pair, abs(load(bounds + lane)));  // -0 is a valid bound.
  }
}

template <Formula kFormula>
void judge_by(const Criterion criterion, const Pairs pairs, const double* bounds, int words,
              Verdicts& verdicts) {
  verdicts.passed = verdicts.passed_if_flushing = {};
  for (int word = 0; word < words; ++word) {
    std::uint64_t passed = 0, flushed = 0;
    for (int i = 0; i < kWordLanes; i += kLanes) {
      const int lane = word * kWordLanes + i;
      const Pair pair = load_pair(pairs, lane);
      const Verdict verdict = judge_vector<kFormula>(criterion, pair, bounds, lane);
      store(verdicts.error + lane, abs(pair.difference));
      store(verdicts.allowed + lane, verdict.allowed);
      passed |= simd::to_bits(verdict.passed.raw) << i;
      flushed |= simd::to_bits(verdict.flushed.raw) << i;
    }
    verdicts.passed.words[word] = passed;
    verdicts.passed_if_flushing.words[word] = passed | flushed;
  }
}

void judge(const Criterion& criterion, const Pairs& pairs, const double* bounds, int words,
           Verdicts& verdicts) {
  const auto run = for_formula(criterion.tolerance.formula,
                               []<Formula kFormula>() { return judge_by<kFormula>; });
  run(criterion, pairs, bounds, words, verdicts);
}

}  // namespace
}  // namespace ulpcheck
