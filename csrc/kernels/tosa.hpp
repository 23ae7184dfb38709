// The modes of TOSA that the general rules do not cover, as docs/tosa.md defines them.
//
// r is the reference, b its entry in the bounds, and x the result. The operations come in the order
// that Arm's verifier has them, so that the two round alike.
#pragma once

#include "kernels/blocks.hpp"
#include "kernels/verdict.hpp"

namespace ulpcheck {
namespace {

inline Doubles load_bound(const double* bounds, int lane) {
  return bounds ? load(bounds + lane) : 0.0;
}

// Like max(), but a NaN in the first argument carries through.
inline Doubles at_least(Doubles x, Doubles floor) { return max(floor, x); }

inline Doubles abs_error_bound(const Criterion& criterion, Doubles r, Doubles b) {
  const TosaParameters& given = criterion.tolerance.tosa;
  const Doubles magnitude = given.bound_as_magnitude ? b : r;
  const Doubles factor = given.bound_as_magnitude ? given.base_bound : b + given.base_bound;
  Doubles value = at_least(abs(magnitude), criterion.precision.min_normal);
  const double lower_bound = criterion.tolerance.absolute;
  if (lower_bound > 0) value = at_least(lower_bound / factor, value);
  Doubles bound = (criterion.abs_error_scale * value) * factor;
  bound = select(~is_finite(factor) & equal(magnitude, 0.0), 0.0, bound);
  return given.max_compare > 0 ? at_least(bound, given.max_compare) : bound;
}

inline Doubles from_block_bound(const Precision& format, Doubles r, Doubles b) {
  const Doubles unscaled = abs(r / b);
  const Doubles power = select(equal(unscaled, 0.0) | (unscaled > DBL_MAX), 1.0, binade(unscaled));
  const Doubles bound = at_least(power, format.min_normal) * format.epsilon * b;
  const Mask bounded = ~is_nan(b) & (abs(r) >= DBL_MIN) & is_finite(r);
  return select(bounded, at_least(bound, format.min_normal), 0.0);
}

inline Doubles max_relative_bound(const Criterion& criterion, Doubles r) {
  const double bound = criterion.tosa.relative_bound;
  const Precision& format = criterion.precision;
  if (!criterion.tosa.adds_rounding) return bound;
  return bound + at_least(abs(r) + bound, format.min_normal) * format.epsilon;
}

inline Doubles product_bound(const Criterion& criterion, Doubles r) {
  if (criterion.tolerance.tosa.n <= 0) return 0.0;
  return at_least(abs(r), criterion.precision.min_normal) * criterion.tosa.growth;
}

// The least that a partial product can be.
inline Doubles least_partial(const Criterion& criterion, Doubles r, Doubles b) {
  return select(is_finite(b), abs(r) / b * criterion.tosa.least_shrinkage, 0.0);
}

inline Doubles bounded_product_bound(const Criterion& criterion, Doubles r, Doubles b) {
  const Precision& format = criterion.precision;
  const Doubles least = least_partial(criterion, r, b);
  Doubles growth = criterion.tosa.growth;
  // A subnormal step rounds more coarsely, and an infinite one makes the bound NaN.
  if (!all((least >= format.min_normal) & is_finite(least))) {
    const Doubles step =
        format.epsilon / 2 * at_least(least, format.min_normal) / at_least(least, format.min_ulp);
    for (int i = 0; i < kLanes; ++i) {
      if (step.raw[i] == format.epsilon / 2) continue;
      growth.raw[i] = __builtin_pow(1 + step.raw[i], criterion.tolerance.tosa.n) - 1;
    }
  }
  return select(equal(r, 0.0), 0.0, abs(r) * growth);
}

inline Mask is_product_of_magnitudes(Doubles b) { return (b >= 1.0) | equal(b, -kInfinity); }

// The unit in which the error of a dot product is measured.
inline Doubles dot_unit(const Precision& format, Doubles b) {
  return at_least(b * (format.epsilon / 2), format.min_normal);
}

template <Formula kFormula>
[[gnu::always_inline]] inline Doubles tosa_allowance(const Criterion& criterion, Doubles r,
                                                     Doubles b) {
  using enum Formula;
  if constexpr (kFormula == kTosaAbsError) return abs_error_bound(criterion, r, b);
  if constexpr (kFormula == kPrecomputed) return b;
  if constexpr (kFormula == kFromBlock) return from_block_bound(criterion.precision, r, b);
  if constexpr (kFormula == kMaxRelative) return max_relative_bound(criterion, r);
  if constexpr (kFormula == kReduceProduct) return product_bound(criterion, r);
  if constexpr (kFormula == kBoundedProduct) return bounded_product_bound(criterion, r, b);
  if constexpr (kFormula == kDotProduct) {
    const Doubles allowed = criterion.tolerance.tosa.abs_bound * dot_unit(criterion.precision, b);
    return select(equal(b, 0.0), 0.0, allowed);
  }
  if constexpr (kFormula == kFpSpecial) return abs(r) * 0.5;  // Keeps the sign. More may pass.
  return 0.0;
}

[[gnu::always_inline]] inline Verdict judge_within(const Criterion& criterion, const Pair& pair,
                                                   Doubles bound) {
  const Verdict verdict = judge_interval(criterion, pair, bound, bound);
  const Mask passed = verdict.passed & ((bound >= 0.0) | is_nan(pair.expected));
  return {passed, uniform(false), max(bound, 0.0)};
}

inline Verdict judge_bounded_product(const Criterion& criterion, const Pair& pair, Doubles b) {
  const Doubles x = pair.actual, r = pair.expected;
  const Mask over = b * criterion.tosa.most_growth > criterion.precision.max;
  const Mask under = 2.0 * least_partial(criterion, r, b) <= criterion.precision.min_ulp;
  Verdict verdict = judge_within(criterion, pair, bounded_product_bound(criterion, r, b));

  Mask passed = verdict.passed | (over & under & is_nan(x)) | (under & equal(x, 0.0));
  passed = select(over & (abs(x) > DBL_MAX), select(r < 0.0, x < 0.0, x > 0.0), passed);
  verdict.passed = select(is_nan(r), ~is_nan(b) | is_nan(x), passed & is_product_of_magnitudes(b));

  const Doubles plain_bound = select(is_finite(r), product_bound(criterion, r), 0.0);
  const Mask far_off = is_finite(x) & (abs(x) > 0.0) & (abs(pair.difference) > plain_bound);
  const Mask vacuous = (is_nan(r) & ~is_nan(x)) | ((verdict.allowed >= abs(r)) & far_off);
  verdict.unproven = verdict.passed & vacuous;
  return verdict;
}

inline Mask may_overflow(const Criterion& criterion, Doubles b) {
  const double growth = 1 + criterion.tolerance.tosa.abs_bound * (criterion.precision.epsilon / 2);
  return abs(b * growth) >= criterion.tosa.rounds_to_infinity;
}

struct DotError {
  Mask passed;
  Doubles scaled;  // z. Zero where the element is exempt or fails.
};

[[gnu::always_inline]] inline DotError dot_error(const Criterion& criterion, const Pair& pair,
                                                 Doubles b) {
  const Doubles x = pair.actual, r = pair.expected;
  const double limit = criterion.tolerance.tosa.abs_bound;
  const Doubles scaled = pair.difference / dot_unit(criterion.precision, b);
  const Mask within = abs(scaled) <= limit;
  const Mask exempt = is_nan(b) | may_overflow(criterion, b);
  const Mask counts = within & ~exempt & ~equal(b, 0.0);
  const Mask all_zero = equal(b, 0.0) & equal(r, 0.0) & equal(x, 0.0);
  return {select(is_nan(r), is_nan(x), counts | exempt | all_zero), select(counts, scaled, 0.0)};
}

inline Verdict judge_fp_special(const Precision& format, const Pair& pair, Doubles b) {
  const Doubles x = pair.actual, r = pair.expected;
  const Mask same_class = select(is_finite(r), is_finite(x), ~is_finite(x) & ~either_nan(x, r));
  const Mask same_sign = negate_by(negate_by(1.0, x), r) > 0.0;
  const Mask passed =
      (equal(r, 0.0) & equal(x, 0.0)) | (is_nan(x) & either_nan(r, b)) | (same_class & same_sign);
  const Mask far_off = abs(pair.difference) > at_least(abs(r) * 0.5, format.min_normal);
  return {passed, uniform(false), 0.0, passed & far_off};
}

template <Formula kFormula>
[[gnu::always_inline]] inline Verdict judge_tosa(const Criterion& criterion, const Pair& pair,
                                                 Doubles b) {
  const Doubles x = pair.actual, r = pair.expected;
  if constexpr (kFormula == Formula::kBoundedProduct) {
    return judge_bounded_product(criterion, pair, b);
  } else if constexpr (kFormula == Formula::kDotProduct) {
    return {dot_error(criterion, pair, b).passed, uniform(false),
            max(tosa_allowance<kFormula>(criterion, r, b), 0.0)};
  } else if constexpr (kFormula == Formula::kFpSpecial) {
    return judge_fp_special(criterion.precision, pair, b);
  } else if constexpr (kFormula == Formula::kRescaleInexact) {
    return {(r <= x) & (x <= b), uniform(false), select(x < r, 0.0, max(b - r, 0.0))};
  } else {
    return judge_within(criterion, pair, tosa_allowance<kFormula>(criterion, r, b));
  }
}

// The lanes in which x = r, and any error within the allowance, is sure to pass.
template <Formula kFormula>
[[gnu::always_inline]] inline Mask allowance_is_enough(Doubles r, Doubles b, Doubles allowed) {
  const Mask valid = allowed >= 0.0;
  if constexpr (kFormula == Formula::kBoundedProduct) {
    return valid & (b >= 1.0) & ((allowed < abs(r)) | equal(r, 0.0));
  }
  if constexpr (kFormula == Formula::kDotProduct) {
    return valid & is_finite(r) & ((b > 0.0) | equal(r, 0.0));
  }
  if constexpr (kFormula == Formula::kRescaleInexact) return r <= b;
  return valid;
}

}  // namespace
}  // namespace ulpcheck
