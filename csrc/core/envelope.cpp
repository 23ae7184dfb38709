// The screen must never clear a lane that the judge would fail, or that would change the report.
// Each limit below comes with the reason why it cannot. `d` is the rounded |a - e|.
#include "core/envelope.hpp"

#include <algorithm>
#include <cfloat>

#include "core/criterion.hpp"

namespace ulpcheck {
namespace {

// Makes a factor safe to multiply by: finite, so that zero times it is zero, and not subnormal,
// because then it may have been rounded up.
double usable(double factor) { return factor < DBL_MIN ? 0 : std::min(factor, DBL_MAX); }

// Scaling by a power of two is exact, so d is within these exactly when it is within `ulps` ULPs.
void limit_ulps(Envelope& envelope, const Precision& precision, double ulps) {
  envelope.per_binade = std::min(envelope.per_binade, usable(usable(ulps) * precision.epsilon));
  envelope.floor = std::min(envelope.floor, usable(usable(ulps) * precision.min_ulp));
}

}  // namespace

Envelope make_envelope(const Criterion& criterion, const Figures& figures) {
  const Tolerance& tolerance = criterion.tolerance;
  const Precision& precision = criterion.precision;

  // The relative limit is zero where e is, so a zero reference clears only a zero. That covers
  // the rules that allow nothing there. It is shrunk because its product with |e| may round up,
  // which that of a power of two does not.
  const double relative = usable(figures.max_rel_error);
  const bool power_of_two = relative == exp2(ilog2(relative));
  Envelope envelope{.absolute = usable(figures.max_abs_error),
                    .relative = power_of_two ? relative : usable(relative * kJustBelowOne),
                    .per_binade = DBL_MAX,
                    .floor = DBL_MAX};
  limit_ulps(envelope, precision, figures.max_ulp_error);
  if (!bounds_an_interval(tolerance)) return envelope;

  // The band takes away the part of the interval beyond zero. This keeps `a` on the side of e.
  if (tolerance.underflow == Underflow::kBand) envelope.relative = std::min(envelope.relative, 0.5);

  if (tolerance.formula == Formula::kUlp) {
    // If d is below the bound, so is the true distance, and `a` is within the rounded interval.
    // If d equals the bound, the same holds only where the subtraction was exact, as it is for
    // d <= |e| / 4 (Sterbenz's lemma). Rules that compare d itself need no such care.
    const double ulps = std::min(tolerance.ulps_away, tolerance.ulps_toward);
    Envelope rule{DBL_MAX, DBL_MAX, DBL_MAX, DBL_MAX};
    limit_ulps(rule, precision, ulps);
    if (precision.compare_difference_from > 0) {
      rule.floor = usable(rule.floor * kJustBelowOne);
      if (rule.per_binade > 0.25) rule.per_binade *= kJustBelowOne;
    }
    envelope.per_binade = std::min(envelope.per_binade, rule.per_binade);
    envelope.floor = std::min(envelope.floor, rule.floor);
  }
  return envelope;
}

}  // namespace ulpcheck
