// The limits of the float32 fast paths, each with its proof. `e` is the reference.
//
// Rounding is monotonic, so an error below a term in float32 means a true distance below the true
// term. A float64 reference is rounded first: the kernel adds that rounding to the error and takes
// it off |e|, and lowered() covers the rest.
#include <cmath>

#include "engine/fast_paths/limits.hpp"
#include "engine/fast_paths/to_float32.hpp"

namespace ulpcheck {
namespace {

// Whether float32 subtracts exactly wherever the error is within `safe`. It does below |e| / 2
// (Sterbenz's lemma), and for differences that are small multiples of the least ULP.
bool subtracts_exactly(const SafeLimits& safe, Storage storage) {
  if (storage.expected.bits == 64) return false;
  if (safe.relative <= 0.5) return true;
  const double small = 0x1p23 * ulp(storage.actual, 0);
  return &storage.actual == &storage.expected &&
         (storage.actual.max <= small || (safe.per_binade <= 0.25 && safe.floor <= small));
}

// Errors often equal a limit. For an exact error, < the next float means <= this one.
float admitting(float limit, bool is_exact) {
  return is_exact && limit > 0 ? std::nextafter(limit, FLT_MAX) : limit;
}

Float32Limits in_float32(const SafeLimits& safe, Storage storage, bool exempts_zero_reference) {
  const bool is_rounded = storage.expected.bits == 64, is_exact = subtracts_exactly(safe, storage);
  const auto down = is_rounded ? lowered : rounded_down;
  return {.terms = Float32Limits::Terms::kSafeLimits,
          .absolute = admitting(down(safe.absolute), is_exact),
          .relative = down(safe.relative),
          .per_binade = admitting(down(safe.per_binade), is_exact),
          .floor = admitting(down(safe.floor), is_exact),
          .rtol = 0,
          .atol = 0,
          .exempt = safe.relative >= 1 ? 0.0f : NAN,  // A zero has a relative error of 1.
          .exempts_zero_reference = exempts_zero_reference && !is_rounded && !storage.in_parts};
}

}  // namespace

Float32Limits make_float32_limits(const AppliedRule& applied, const Maxima& maxima,
                                  Storage storage) {
  const RuleParams& params = applied.params;
  SafeLimits safe = raising_none_of(maxima, applied.precision);
  if (params.formula == Formula::kUlp) {
    const double ulps = usable(std::min(params.ulps_away, params.ulps_toward));
    limit_ulps(safe, applied.precision, ulps * safe.share);
    if (params.underflow == Underflow::kBand) safe.relative = std::min(safe.relative, 0.5);
    return in_float32(safe, storage, false);
  }
  const double atol = std::isinf(params.absolute) ? DBL_MAX : usable(params.absolute * safe.share);
  const bool measures = measures_errors(maxima);
  if (measures && params.relative == 0) {
    safe.absolute = std::min(safe.absolute, atol);
    return in_float32(safe, storage, true);
  }
  Float32Limits limits = in_float32(safe, storage, true);
  limits.terms = measures ? Float32Limits::Terms::kBoth : Float32Limits::Terms::kAllowance;
  limits.rtol = lowered(usable(params.relative) * safe.share);
  limits.atol = lowered(atol) - FLT_MIN;  // A subnormal product may round up, by less than this.
  return limits;
}

// This rounds the float64 limits to the safe side. Two different floats are at least 2^-25 of
// either apart, so raised() also covers the rounding of the ends of Ulp's interval.
Float32FailureLimits make_float32_failure_limits(const AppliedRule& applied, const Maxima& maxima,
                                                 Storage storage, const Bar& bar) {
  const RuleParams& params = applied.params;
  const FailureLimits wide = make_failure_limits(applied, maxima, bar);
  const bool in_ulps = params.formula == Formula::kUlp;
  const bool is_exact = subtracts_exactly(wide.maxima, storage);

  // The unit of FailureLimits is slope * s + intercept. Under Ulp, s is zero for a zero reference,
  // whose ratio is infinite, and too low for a subnormal one: both err on the safe side.
  const double slope = in_ulps ? applied.precision.epsilon : usable(params.relative);
  const double intercept = in_ulps ? 0 : usable(params.absolute);

  // kFlush passes only a zero. Both it and kBand move an end by less than the least normal number.
  const float margin = in_ulps ? raised(2 * applied.precision.min_normal) : 0;
  const float for_any_value = params.underflow == Underflow::kBand ? margin : 0;
  return {.maxima = in_float32(wide.maxima, storage, true),
          .in_ulps = in_ulps,
          .least_size = in_ulps ? static_cast<float>(applied.precision.min_normal) : 0,
          .margin_for_zero = margin,
          .passing = passing_line(applied, wide.maxima.share),
          .failing = {raised(in_ulps ? slope * wide.fails_beyond : params.relative),
                      raised(in_ulps ? 0 : params.absolute) + for_any_value + FLT_MIN},
          .below = {lowered(slope * wide.ordinary_up_to),
                    lowered(intercept * wide.ordinary_up_to) - FLT_MIN},
          .tied = std::isinf(wide.tied_up_to)
                      ? Line{0, FLT_MAX}
                      : Line{admitting(rounded_down(slope * wide.tied_up_to), is_exact), 0},
          .tied_error = admitting(rounded_down(wide.tied_error), is_exact)};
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

}  // namespace ulpcheck
