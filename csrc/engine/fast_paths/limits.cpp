// A prefilter must never pass a lane that the exact judge would fail, or that would change the
// report. Each limit comes with its proof. `a` is actual, `e` expected, `d` the rounded |a - e|.
#include "engine/fast_paths/limits.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "model/rule.hpp"

namespace ulpcheck {
namespace {

// Clamps a factor to be finite, so that zero times it is zero, and flushes a subnormal one, which
// may have been rounded up.
double usable(double factor) { return factor < DBL_MIN ? 0 : std::min(factor, DBL_MAX); }

// Scaling by a power of two is exact, so d meets these limits iff it is within `ulps` ULPs.
void limit_ulps(SafeLimits& safe, const Precision& precision, double ulps) {
  safe.per_binade = std::min(safe.per_binade, usable(usable(ulps) * precision.epsilon));
  safe.floor = std::min(safe.floor, usable(usable(ulps) * precision.min_ulp));
}

// A factor whose product with a normal number does not round up past the true product.
double cautious(double factor) {
  factor = usable(factor);
  return factor == power_of_two(ilog2(factor)) ? factor : usable(factor * kJustBelowOne);
}

// The relative limit is zero where e is, so a zero reference admits only a zero. That covers the
// rules whose allowance is zero there.
SafeLimits raising_none_of(const Maxima& maxima, const Precision& precision) {
  SafeLimits safe{.absolute = usable(maxima.max_abs_error),
                  .relative = cautious(maxima.max_rel_error),
                  .per_binade = DBL_MAX,
                  .floor = DBL_MAX,
                  .share = cautious(std::min(maxima.tolerance_used, 1.0))};
  limit_ulps(safe, precision, maxima.max_ulp_error);
  return safe;
}

// Lowers x by far more than the few roundings in prefilter_f32 can add, and flushes subnormals.
float lowered(double x) {
  x *= 1 - 0x1p-20;
  return x < FLT_MIN ? 0 : static_cast<float>(std::min<double>(x, FLT_MAX));
}

float rounded_down(double x) {
  const float nearest = static_cast<float>(std::min<double>(x, FLT_MAX));
  return nearest > x ? std::nextafter(nearest, 0.0f) : nearest;
}

}  // namespace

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
                                  const Rank& bar) {
  const RuleParams& params = applied.params;
  const bool in_ulps = params.formula == Formula::kUlp;
  const double most = in_ulps ? std::max(params.ulps_away, params.ulps_toward) : 1;
  const double least = in_ulps ? std::min(params.ulps_away, params.ulps_toward) : 1;

  // The factor in fails_beyond and the kernel's |e| * 2^-50 cover the rounding of the interval's
  // ends and of d. kFlush and kBand move an end by less than the smallest normal number.
  FailureLimits sure{.maxima = raising_none_of(maxima, applied.precision),
                     .fails_beyond = most * (1 + 0x1p-49),
                     .margin = 2 * std::max(applied.precision.min_normal, DBL_MIN),
                     .ordinary_up_to = 0,
                     .ordinary_error = DBL_MAX};
  if (!bar.finite) return sure;

  // A mismatch ranks below `bar` if its ratio is lower, or if the bar's is infinite and its error
  // is no greater. Equal errors are safe, because the later index loses the tie.
  const double ratio = usable(std::min(bar.severity.ratio, 0x1p500) * kJustBelowOne);
  sure.ordinary_up_to = usable(usable(ratio * usable(least)) * kJustBelowOne * kJustBelowOne);
  sure.margin = std::max(sure.margin, 2 * ratio * DBL_MIN);  // Rules out subnormal allowances.
  sure.ordinary_error = std::isinf(bar.severity.ratio) ? bar.severity.error : 0;
  return sure;
}

// Rounding is monotonic, so an error below a term in float32 means a true distance below the true
// term, which is all that SafeLimits and Ulp require. A float64 reference is rounded first: the
// kernel adds that rounding to the error and takes it off |e|, and lowered() covers the rest.
Float32Limits make_float32_limits(const AppliedRule& applied, const Maxima& maxima,
                                  const Format& tested, const Format& reference) {
  using enum Float32Limits::Terms;
  const RuleParams& params = applied.params;
  const Precision& precision = applied.precision;
  SafeLimits safe = raising_none_of(maxima, precision);
  const bool in_ulps = params.formula == Formula::kUlp;
  if (in_ulps) {
    const double ulps = usable(std::min(params.ulps_away, params.ulps_toward));
    limit_ulps(safe, precision, ulps * safe.share);
  }
  if (params.underflow == Underflow::kBand) safe.relative = std::min(safe.relative, 0.5);

  const bool is_rounded = reference.bits == 64;
  const auto down = is_rounded ? lowered : rounded_down;

  // Errors often equal a limit, and for an exact error, < the next float means <= this one. Errors
  // are exact below |e| / 2 (Sterbenz's lemma), or as small multiples of the least ULP.
  const bool is_exact = safe.relative <= 0.5 || (&tested == &reference && safe.per_binade <= 0.25 &&
                                                 safe.floor <= 0x1p23 * precision.min_ulp);
  const auto bar = [&](double limit) {
    const float most = down(limit);
    return is_exact && !is_rounded && most > 0 ? std::nextafter(most, FLT_MAX) : most;
  };
  const bool measures =
      std::min({maxima.max_abs_error, maxima.max_rel_error, maxima.max_ulp_error}) < INFINITY;
  return {.terms = in_ulps    ? kSafeLimits
                   : measures ? kBoth
                              : kAllowance,
          .absolute = bar(safe.absolute),
          .relative = down(safe.relative),
          .per_binade = bar(safe.per_binade),
          .floor = bar(safe.floor),
          .rtol = lowered(usable(params.relative) * safe.share),
          // A subnormal product may round up, though by less than FLT_MIN.
          .atol = lowered(usable(params.absolute) * safe.share) - FLT_MIN,
          .exempt = safe.relative >= 1 ? 0.0f : NAN};  // A zero has a relative error of 1.
}

// Rounding e to float32 moves it by at most 2^-23 of its binade, or of the floor, and a subnormal
// limit is rounded by half as much. kRounding covers both, and lowered() the other roundings. With
// a positive factor, a value equal to the rounded e passes too. If that is an infinity, e is beyond
// the format's range.
std::optional<Float32VerdictLimits> make_float32_verdict_limits(const AppliedRule& applied) {
  const RuleParams& params = applied.params;
  const bool in_ulps = params.formula == Formula::kUlp;
  if (!in_ulps && params.formula != Formula::kAbsError) return {};
  const double ulps = std::min({params.ulps_away, params.ulps_toward, 0x1p20});
  const float factor =
      lowered(in_ulps ? ulps * applied.precision.epsilon : applied.abs_error_scale);
  if (params.underflow == Underflow::kBand || factor <= Float32VerdictLimits::kRounding) return {};
  return Float32VerdictLimits{in_ulps, factor, static_cast<float>(applied.precision.min_normal)};
}

// An adjacent code is at most ulp(e) away, which for a normal e is at most epsilon * |e|. Excluding
// zero and the largest finite e keeps that code finite and of the same sign, unless -0 is a NaN.
std::optional<Neighbours> make_neighbours(const AppliedRule& applied, const Format& format) {
  const RuleParams& params = applied.params;
  const Precision& precision = applied.precision;
  const bool in_ulps = params.formula == Formula::kUlp;
  const bool allows_one = in_ulps ? std::min(params.ulps_away, params.ulps_toward) >= 1
                                  : params.relative >= precision.epsilon;
  if (format.bytes > 2 || format.specials == Specials::kNanAtNegativeZero || !allows_one ||
      params.underflow == Underflow::kBand)
    return {};

  const int first_normal = 1 << format.fraction_bits;
  const int largest = static_cast<int>(largest_code(format));
  const bool has_floor = in_ulps || params.absolute >= precision.min_ulp;
  return Neighbours{format.bytes, has_floor ? 1 : first_normal, largest - 1};
}

}  // namespace ulpcheck
