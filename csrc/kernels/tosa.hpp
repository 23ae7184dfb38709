// The modes of TOSA that the general rules do not cover, as docs/tosa.md defines them.
//
// r is the reference, b its entry in the bounds, and x the result. The operations come in the order
// that Arm's verifier has them, so that the two round alike.
#pragma once

#include "kernels/blocks.hpp"
#include "kernels/rules.hpp"

namespace ulpcheck {
namespace {

inline Doubles load_bound(const double* bounds, int lane) {
  return bounds ? load(bounds + lane) : 0.0;
}

// Like max(), but a NaN in the first argument carries through.
inline Doubles at_least(Doubles x, Doubles floor) { return max(floor, x); }

inline Doubles abs_error_bound(const AppliedRule& applied, Doubles r, Doubles b) {
  const TosaParameters& given = applied.tosa.given;
  const Doubles magnitude = given.bound_as_magnitude ? b : r;
  const Doubles factor = given.bound_as_magnitude ? given.base_bound : b + given.base_bound;
  Doubles value = at_least(abs(magnitude), applied.precision.min_normal);
  const double lower_bound = applied.params.absolute;
  if (lower_bound > 0) value = at_least(lower_bound / factor, value);
  Doubles bound = (applied.abs_error_scale * value) * factor;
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

inline Doubles max_relative_bound(const AppliedRule& applied, Doubles r) {
  const double bound = applied.tosa.relative_bound;
  const Precision& format = applied.precision;
  if (!applied.tosa.adds_rounding) return bound;
  return bound + at_least(abs(r) + bound, format.min_normal) * format.epsilon;
}

inline Doubles product_bound(const AppliedRule& applied, Doubles r) {
  if (applied.tosa.given.n <= 0) return 0.0;
  return at_least(abs(r), applied.precision.min_normal) * applied.tosa.growth;
}

// A lower bound on the magnitude of any partial product.
inline Doubles least_partial(const AppliedRule& applied, Doubles r, Doubles b) {
  return select(is_finite(b), abs(r) / b * applied.tosa.least_shrinkage, 0.0);
}

inline Doubles bounded_product_bound(const AppliedRule& applied, Doubles r, Doubles b) {
  const Precision& format = applied.precision;
  const Doubles least = least_partial(applied, r, b);
  Doubles growth = applied.tosa.growth;
  // A subnormal step rounds more coarsely, and an infinite one makes the bound NaN.
  if (!all((least >= format.min_normal) & is_finite(least))) {
    const Doubles step =
        format.epsilon / 2 * at_least(least, format.min_normal) / at_least(least, format.min_ulp);
    for (int i = 0; i < kLanes; ++i) {
      if (step.raw[i] == format.epsilon / 2) continue;
      growth.raw[i] = __builtin_pow(1 + step.raw[i], applied.tosa.given.n) - 1;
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
[[gnu::always_inline]] inline Doubles tosa_allowance(const AppliedRule& applied, Doubles r,
                                                     Doubles b) {
  using enum Formula;
  if constexpr (kFormula == kTosaAbsError) return abs_error_bound(applied, r, b);
  if constexpr (kFormula == kPrecomputed) return b;
  if constexpr (kFormula == kFromBlock) return from_block_bound(applied.precision, r, b);
  if constexpr (kFormula == kMaxRelative) return max_relative_bound(applied, r);
  if constexpr (kFormula == kReduceProduct) return product_bound(applied, r);
  if constexpr (kFormula == kBoundedProduct) return bounded_product_bound(applied, r, b);
  if constexpr (kFormula == kDotProduct) {
    const Doubles allowed = applied.tosa.given.abs_bound * dot_unit(applied.precision, b);
    return select(equal(b, 0.0), 0.0, allowed);
  }
  if constexpr (kFormula == kFpSpecial) return abs(r) * 0.5;  // Keeps the sign. More may pass.
  return 0.0;
}

[[gnu::always_inline]] inline LaneVerdict judge_within(const AppliedRule& applied, const Pair& pair,
                                                       Doubles bound) {
  const LaneVerdict verdict = judge_interval(applied, pair, bound, bound);
  const Mask passed = verdict.passed & ((bound >= 0.0) | is_nan(pair.expected));
  return {passed, uniform(false), max(bound, 0.0)};
}

inline LaneVerdict judge_bounded_product(const AppliedRule& applied, const Pair& pair, Doubles b) {
  const Doubles x = pair.actual, r = pair.expected;
  const Mask over = b * applied.tosa.most_growth > applied.precision.max;
  const Mask under = 2.0 * least_partial(applied, r, b) <= applied.precision.min_ulp;
  LaneVerdict verdict = judge_within(applied, pair, bounded_product_bound(applied, r, b));

  Mask passed = verdict.passed | (over & under & is_nan(x)) | (under & equal(x, 0.0));
  passed = select(over & (abs(x) > DBL_MAX), select(r < 0.0, x < 0.0, x > 0.0), passed);
  verdict.passed = select(is_nan(r), ~is_nan(b) | is_nan(x), passed & is_product_of_magnitudes(b));

  const Doubles plain_bound = select(is_finite(r), product_bound(applied, r), 0.0);
  const Mask far_off = is_finite(x) & (abs(x) > 0.0) & (abs(pair.difference) > plain_bound);
  const Mask vacuous = (is_nan(r) & ~is_nan(x)) | ((verdict.allowed >= abs(r)) & far_off);
  verdict.unproven = verdict.passed & vacuous;
  return verdict;
}

inline Mask may_overflow(const AppliedRule& applied, Doubles b) {
  const double growth = 1 + applied.tosa.given.abs_bound * (applied.precision.epsilon / 2);
  return abs(b * growth) >= applied.tosa.rounds_to_infinity;
}

struct DotError {
  Mask passed;
  Doubles scaled;  // (x - r) / dot_unit. Zero where the element is exempt or fails.
};

[[gnu::always_inline]] inline DotError dot_error(const AppliedRule& applied, const Pair& pair,
                                                 Doubles b) {
  const Doubles x = pair.actual, r = pair.expected;
  const double limit = applied.tosa.given.abs_bound;
  const Doubles scaled = pair.difference / dot_unit(applied.precision, b);
  const Mask within = abs(scaled) <= limit;
  const Mask exempt = is_nan(b) | may_overflow(applied, b);
  const Mask counts = within & ~exempt & ~equal(b, 0.0);
  const Mask all_zero = equal(b, 0.0) & equal(r, 0.0) & equal(x, 0.0);
  return {select(is_nan(r), is_nan(x), counts | exempt | all_zero), select(counts, scaled, 0.0)};
}

inline LaneVerdict judge_fp_special(const Precision& format, const Pair& pair, Doubles b) {
  const Doubles x = pair.actual, r = pair.expected;
  const Mask same_class = select(is_finite(r), is_finite(x), ~is_finite(x) & ~either_nan(x, r));
  const Mask same_sign = negate_by(negate_by(1.0, x), r) > 0.0;
  const Mask passed =
      (equal(r, 0.0) & equal(x, 0.0)) | (is_nan(x) & either_nan(r, b)) | (same_class & same_sign);
  const Mask far_off = abs(pair.difference) > at_least(abs(r) * 0.5, format.min_normal);
  return {passed, uniform(false), 0.0, passed & far_off};
}

template <Formula kFormula>
[[gnu::always_inline]] inline LaneVerdict judge_tosa(const AppliedRule& applied, const Pair& pair,
                                                     Doubles b) {
  const Doubles x = pair.actual, r = pair.expected;
  if constexpr (kFormula == Formula::kBoundedProduct) {
    return judge_bounded_product(applied, pair, b);
  } else if constexpr (kFormula == Formula::kDotProduct) {
    return {dot_error(applied, pair, b).passed, uniform(false),
            max(tosa_allowance<kFormula>(applied, r, b), 0.0)};
  } else if constexpr (kFormula == Formula::kFpSpecial) {
    return judge_fp_special(applied.precision, pair, b);
  } else if constexpr (kFormula == Formula::kRescaleInexact) {
    return {(r <= x) & (x <= b), uniform(false), select(x < r, 0.0, max(b - r, 0.0))};
  } else {
    return judge_within(applied, pair, tosa_allowance<kFormula>(applied, r, b));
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
