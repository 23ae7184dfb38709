// The limits of kernels/coarse.hpp, each with its proof. `e` is the reference, and b its binade.
//
// That kernel admits an error that equals its limit. So each limit is either exact, and the error
// too, or lowered by more than their rounding.
#include <cmath>

#include "engine/fast_paths/limits.hpp"
#include "engine/fast_paths/to_float32.hpp"

namespace ulpcheck {
namespace {

// Up to this share of |e|, float32 subtracts exactly (Sterbenz's lemma).
constexpr double kExactUpTo = 0.25;

// A factor of at most x for b. As a multiple of 2^-23, its product with any b is exact.
float factor_within(double x) {
  if (x > kExactUpTo) x = lowered(x);
  return static_cast<float>(std::floor(x * 0x1p23) * 0x1p-23);
}

// A limit of at most x, for errors within per_binade * b. Differences that are small multiples of
// the least ULP are exact too. Otherwise rounding is monotonic, so the float below x will do.
float error_within(double x, float per_binade, Storage storage) {
  const bool is_small =
      &storage.actual == &storage.expected && x <= 0x1p23 * ulp(storage.actual, 0);
  const float limit = rounded_down(x);
  return per_binade <= kExactUpTo || is_small ? limit : std::nextafter(limit, 0.0f);
}

float ulps_factor(const Maxima& maxima, const Precision& precision) {
  return factor_within(usable(maxima.max_ulp_error) * precision.epsilon);
}

// b is at most |e|, so one factor of b stands for the relative error and the error in ULPs.
float quiet_factor(const Maxima& maxima, const Precision& precision) {
  return std::min(factor_within(maxima.max_rel_error), ulps_factor(maxima, precision));
}

}  // namespace

// A subnormal product may round up, by less than FLT_MIN.
Line passing_line(const AppliedRule& applied, double share) {
  const RuleParams& params = applied.params;
  if (params.formula == Formula::kClose) {
    return {lowered(usable(params.relative) * share),
            lowered(usable(params.absolute) * share) - FLT_MIN};
  }
  const double ulps = usable(std::min(params.ulps_away, params.ulps_toward)) * share;
  const double most = params.underflow == Underflow::kBand ? kExactUpTo : DBL_MAX;
  return {factor_within(std::min(ulps * applied.precision.epsilon, most)), 0};
}

CoarseLimits make_coarse_limits(const AppliedRule& applied, const Maxima& maxima, Storage storage) {
  using enum CoarseLimits::Terms;
  const RuleParams& params = applied.params;
  const double share = raising_none_of(maxima, applied.precision).share;
  Line passing = passing_line(applied, share);
  float per_binade = quiet_factor(maxima, applied.precision);
  double absolute = usable(maxima.max_abs_error);

  // The rule's line is left out where one of its terms alone admits every quiet error.
  bool needs_line = false;
  float most_per_binade = FLT_MAX;
  if (params.formula == Formula::kUlp) {
    per_binade = std::min(per_binade, most_per_binade = passing.slope);
  } else if (maxima.max_rel_error > passing.slope) {
    needs_line = passing.slope > 0 && absolute > passing.intercept;
    if (!needs_line) absolute = std::min(absolute, usable(usable(params.absolute) * share));
  }

  // Small errors often lie close to both maxima. A free line then takes over the relative one.
  const float for_ulps = std::min(ulps_factor(maxima, applied.precision), most_per_binade);
  if (!needs_line && per_binade < for_ulps && maxima.max_rel_error <= kExactUpTo) {
    passing = {lowered(maxima.max_rel_error), -FLT_MIN};
    per_binade = std::min<float>(for_ulps, kExactUpTo);
    needs_line = true;
  }
  return {.terms = needs_line ? kPassing : kQuiet,
          .absolute = error_within(absolute, per_binade, storage),
          .per_binade = per_binade,
          .size_bits = INT32_MAX,
          .passing = passing,
          .failing = {},
          .ordinary = {}};
}

// The lines are those of Float32FailureLimits, with its other terms folded into them.
CoarseLimits make_coarse_failure_limits(const AppliedRule& applied, const Maxima& maxima,
                                        Storage storage, const Bar& bar) {
  const Float32FailureLimits fine = make_float32_failure_limits(applied, maxima, storage, bar);
  const FailureLimits wide = make_failure_limits(applied, maxima, bar);
  const float per_binade = quiet_factor(maxima, applied.precision);
  double absolute = wide.maxima.absolute;
  Line failing = fine.failing, ordinary = fine.below;
  failing.slope = std::min(failing.slope, FLT_MAX);  // No quiet error exceeds that either.
  failing.intercept = raised(double{failing.slope} * fine.least_size + failing.intercept);

  // Ties with the bar are common under a constant allowance, and where it has the most ULPs of all.
  const float tied = factor_within(usable(wide.tied_up_to) * applied.precision.epsilon);
  if (std::isinf(wide.tied_up_to)) {
    if (ordinary.slope == 0)
      ordinary.intercept = error_within(wide.tied_error, per_binade, storage);
  } else if (tied >= per_binade && wide.tied_error >= absolute / 4) {
    ordinary = {tied, 0};
    absolute = std::min(absolute, wide.tied_error);
  }

  // A zero may pass by flushing, unless its error |e| exceeds the line by the margin. Where the
  // slope is at most a half, it does above `least`, and then no smaller reference is ordinary.
  if (fine.margin_for_zero > 0 && per_binade > kExactUpTo) {
    const float least = raised(2 * (double{failing.intercept} + fine.margin_for_zero));
    if (failing.slope <= 0.5f && ordinary.slope > 0 && least < 1) {
      ordinary = {lowered(ordinary.slope), -raised(double{ordinary.slope} * least) - FLT_MIN};
    } else {
      failing.intercept = least;
    }
  }
  return {.terms = CoarseLimits::Terms::kFailures,
          .absolute = error_within(absolute, per_binade, storage),
          .per_binade = per_binade,
          .size_bits = fine.in_ulps ? 0x7f800000 : INT32_MAX,
          .passing = fine.passing,
          .failing = failing,
          .ordinary = ordinary};
}

}  // namespace ulpcheck
