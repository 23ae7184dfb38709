// The limits of the float64 fast paths, each with its proof. `a` is actual, `e` expected, and `d`
// the rounded |a - e|.
#include "engine/fast_paths/limits.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "model/rule.hpp"

namespace ulpcheck {
namespace {

// A factor whose product with a normal number does not round up past the true product.
double cautious(double factor) {
  factor = usable(factor);
  return factor == power_of_two(ilog2(factor)) ? factor : usable(factor * kJustBelowOne);
}

}  // namespace

// Scaling by a power of two is exact, so d meets these limits iff it is within `ulps` ULPs.
void limit_ulps(SafeLimits& safe, const Precision& precision, double ulps) {
  if (std::isinf(ulps)) return;
  safe.per_binade = std::min(safe.per_binade, usable(usable(ulps) * precision.epsilon));
  safe.floor = std::min(safe.floor, usable(usable(ulps) * precision.min_ulp));
}

// The relative limit is zero where e is, so a zero reference admits only a zero. That covers the
// rules whose allowance is zero there. The kernels exempt a zero reference under other rules.
SafeLimits raising_none_of(const Maxima& maxima, const Precision& precision) {
  SafeLimits safe{.absolute = usable(maxima.max_abs_error),
                  .relative = cautious(maxima.max_rel_error),
                  .per_binade = DBL_MAX,
                  .floor = DBL_MAX,
                  .share = cautious(std::min(maxima.tolerance_used, 1.0))};
  limit_ulps(safe, precision, maxima.max_ulp_error);
  return safe;
}

SafeLimits make_safe_limits(const AppliedRule& applied, const Maxima& maxima) {
  const RuleParams& params = applied.params;
  const Precision& precision = applied.precision;
  SafeLimits safe = raising_none_of(maxima, precision);
  if (limits_the_difference(params)) return safe;

  // Underflow::kBand cuts the interval off at zero. This limit keeps `a` on the same side as e.
  if (params.underflow == Underflow::kBand) safe.relative = std::min(safe.relative, 0.5);

  // If d is below the bound, so is the true distance, and `a` is within the rounded interval.
  if (params.formula != Formula::kUlp) {
    safe.share = usable(safe.share * kJustBelowOne);
    return safe;
  }

  // If d equals the bound, the same holds only where the subtraction was exact, as it is for
  // d <= |e| / 4 (Sterbenz's lemma). Rules that compare d itself need no such care.
  const double ulps = usable(std::min(params.ulps_away, params.ulps_toward)) * safe.share;
  SafeLimits rule{DBL_MAX, DBL_MAX, DBL_MAX, DBL_MAX, 1};
  limit_ulps(rule, precision, ulps);
  if (precision.compare_difference_from > 0) {
    rule.floor = usable(rule.floor * kJustBelowOne);
    if (rule.per_binade > 0.25) rule.per_binade *= kJustBelowOne;
  }
  safe.per_binade = std::min(safe.per_binade, rule.per_binade);
  safe.floor = std::min(safe.floor, rule.floor);
  return safe;
}

FailureLimits make_failure_limits(const AppliedRule& applied, const Maxima& maxima,
                                  const Bar& bar) {
  const RuleParams& params = applied.params;
  const bool in_ulps = params.formula == Formula::kUlp;
  const double most = in_ulps ? std::max(params.ulps_away, params.ulps_toward) : 1;
  const double least = in_ulps ? std::min(params.ulps_away, params.ulps_toward) : 1;

  // The factor in fails_beyond and the kernel's |e| * 2^-50 cover the rounding of the interval's
  // ends and of d. kFlush and kBand move an end by less than the smallest normal number.
  FailureLimits sure{.passes = make_safe_limits(applied, maxima),
                     .maxima = raising_none_of(maxima, applied.precision),
                     .fails_beyond = most * (1 + 0x1p-49),
                     .margin = 2 * std::max(applied.precision.min_normal, DBL_MIN),
                     .ordinary_up_to = 0,
                     .tied_up_to = INFINITY,
                     .tied_error = DBL_MAX};
  if (!bar.rank.finite) return sure;

  // A mismatch ranks below the bar if its ratio is lower.
  const Severity& severity = bar.rank.severity;
  const double ratio = usable(std::min(severity.ratio, 0x1p500) * kJustBelowOne);
  sure.ordinary_up_to = usable(usable(ratio * usable(least)) * kJustBelowOne * kJustBelowOne);
  sure.margin = std::max(sure.margin, 2 * ratio * DBL_MIN);  // Rules out subnormal allowances.

  // It also does if neither its ratio nor its error is higher, and it loses a tie. Under a constant
  // allowance the ratio grows with the error, and under Ulp with the error in ULPs.
  sure.tied_error = usable(bar.wins_ties ? severity.error : severity.error * kJustBelowOne);
  // In a joined rule another member may have ranked the bar, hence the division.
  const bool is_constant = params.formula == Formula::kClose && params.relative == 0 &&
                           severity.error / params.absolute <= severity.ratio;
  if (!is_constant && !std::isinf(severity.ratio)) {
    const double ulps = usable(severity.ratio * least);
    if (in_ulps && ulps > 0 && ulps / least <= severity.ratio) {
      sure.tied_up_to = ulps;
    } else {
      sure.tied_error = 0;
    }
  }
  return sure;
}

// If each part is off by at most atol / sqrt(2) + rtol * |part|, the triangle inequality puts the
// number within atol + rtol * |e|. The factors leave room for the rounding of the moduli.
constexpr double kAbsolutePerPart = 0.7071, kRelativePerPart = 1 - 0x1p-30;

AppliedRule for_each_part(AppliedRule applied) {
  applied.params.absolute *= kAbsolutePerPart;
  applied.params.relative *= kRelativePerPart;
  return applied;
}

Maxima for_each_part(Maxima maxima) {
  maxima.max_abs_error *= kAbsolutePerPart;
  maxima.max_rel_error *= kRelativePerPart;
  return maxima;
}

}  // namespace ulpcheck
