// The one definition of every rule but TOSA's, for the CPU and the GPU alike. The numbered steps
// are those of docs/rules.md. Each comparison states what passes, so an unforeseen NaN fails.
#pragma once

#include "kernels/formulas.hpp"

namespace ulpcheck {
namespace {

struct LaneVerdict {
  Mask passed;
  Mask flushed;  // Would pass under Underflow::kFlush, for being zero.
  Doubles allowed;
  Mask unproven = uniform(false);
};

// Step 2: the bound is zero at an infinite reference, and for Ulp and kBand at a zero one.
inline Mask has_a_bound(const AppliedRule& applied, Doubles expected) {
  const bool zero_has_none =
      applied.params.underflow == Underflow::kBand ||
      (applied.params.formula == Formula::kUlp && !applied.precision.fixed_point);
  return zero_has_none ? is_finite(expected) & (abs(expected) > 0.0) : is_finite(expected);
}

// `toward` and `away` are the bounds toward zero and away from it.
[[gnu::always_inline]] inline LaneVerdict judge_interval(const AppliedRule& applied,
                                                         const Pair& pair, Doubles toward,
                                                         Doubles away) {
  const Precision& format = applied.precision;
  const Underflow underflow = applied.params.underflow;
  const Doubles e = abs(pair.expected);

  // Step 3, mirror a negative reference; step 6, test the interval if it lies in the normal range.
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

  // Step 4: overflow.
  const Mask negated = pair.expected < 0.0;
  const Doubles top = select(negated, format.max_below_zero, format.max);
  const Doubles bottom = -select(negated, format.max, format.max_below_zero);
  const Doubles beyond_top = format.saturates ? top : kInfinity;
  const Doubles beyond_bottom = format.saturates ? bottom : -kInfinity;
  const Mask hi_overflows = hi > top;
  below_hi = select(hi_overflows, a <= beyond_top, below_hi);
  above_lo = select(lo > top, a >= beyond_top, select(lo < bottom, a >= beyond_bottom, above_lo));

  // Step 5: underflow.
  const Mask lo_underflows = lo < format.min_normal;
  if (underflow == Underflow::kBand) {
    below_hi = select((e > 0.0) & (hi < format.min_normal), a <= format.min_normal, below_hi);
    above_lo = select((e > 0.0) & lo_underflows, a >= 0.0, above_lo);
  }
  const Mask flushed = uniform(format.may_flush) & equal(a, 0.0) & lo_underflows;

  Mask passed = above_lo & below_hi;
  if (underflow == Underflow::kFlush) passed = passed | flushed;
  if (format.overflows_to_nan) passed = passed | (is_nan(a) & hi_overflows);
  if (applied.params.unbounded_passes_nan) {
    passed = passed | (equal(toward, kInfinity) & equal(away, kInfinity) & ~is_nan(e));
  }

  // Step 1: a NaN reference, for which every test above is false.
  if (applied.params.equal_nan) {
    passed = passed | (is_nan(e) & (is_nan(a) | uniform(format.saturates)));
  }
  return {passed, flushed, allowed};
}

[[gnu::always_inline]] inline LaneVerdict judge_difference(const RuleParams& params,
                                                           const Pair& pair, Doubles allowed) {
  // Only finite values have a finite difference.
  if (all(is_finite(pair.actual - pair.expected))) {
    return {abs(pair.outward) <= allowed, uniform(false), allowed};
  }
  const Mask finite_reference = is_finite(pair.expected);
  Mask passed = select(finite_reference, is_finite(pair.actual) & (abs(pair.outward) <= allowed),
                       equal(pair.actual, pair.expected));
  if (params.equal_nan) passed = passed | (is_nan(pair.actual) & is_nan(pair.expected));
  return {passed, uniform(false), select(finite_reference, allowed, 0.0)};
}

// `bound` is the element's entry in the rule's tensor of bounds, if it has one.
template <Formula kFormula>
[[gnu::always_inline]] inline LaneVerdict judge_general(const AppliedRule& applied,
                                                        const Pair& pair, Doubles bound) {
  const RuleParams& params = applied.params;
  if constexpr (kFormula == Formula::kUlp) {
    const Mask bounded = has_a_bound(applied, pair.expected);
    const Doubles unit = ulp_at(applied.precision, pair.expected);
    return judge_interval(applied, pair, select(bounded, params.ulps_toward * unit, 0.0),
                          select(bounded, params.ulps_away * unit, 0.0));
  } else if constexpr (kFormula == Formula::kAbsError) {
    const Doubles allowance = abs_error_allowance(applied, abs(pair.expected), bound);
    const Doubles allowed = select(has_a_bound(applied, pair.expected), allowance, 0.0);
    return judge_interval(applied, pair, allowed, allowed);
  } else if constexpr (kFormula == Formula::kClose) {
    return judge_difference(params, pair, close_allowance(params, abs(pair.expected)));
  } else {
    static_assert(kFormula == Formula::kPerElement);
    return judge_difference(params, pair, abs(bound));  // -0 is a valid bound.
  }
}

}  // namespace
}  // namespace ulpcheck
