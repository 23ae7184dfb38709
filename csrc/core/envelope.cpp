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

// A factor whose product with a normal number does not round up past the true product.
double cautious(double factor) {
  factor = usable(factor);
  return factor == exp2(ilog2(factor)) ? factor : usable(factor * kJustBelowOne);
}

}  // namespace

Envelope make_envelope(const Criterion& criterion, const Figures& figures) {
  const Tolerance& tolerance = criterion.tolerance;
  const Precision& precision = criterion.precision;

  // The relative limit is zero where e is, so a zero reference clears only a zero. That covers
  // the rules that allow nothing there.
  Envelope envelope{.absolute = usable(figures.max_abs_error),
                    .relative = cautious(figures.max_rel_error),
                    .per_binade = DBL_MAX,
                    .floor = DBL_MAX,
                    .share = cautious(std::min(figures.tolerance_used, 1.0))};
  limit_ulps(envelope, precision, figures.max_ulp_error);
  if (limits_the_difference(tolerance)) return envelope;

  // The band takes away the part of the interval beyond zero. This keeps `a` on the side of e.
  if (tolerance.underflow == Underflow::kBand) envelope.relative = std::min(envelope.relative, 0.5);

  // If d is below the bound, so is the true distance, and `a` is within the rounded interval.
  if (tolerance.formula != Formula::kUlp) {
    envelope.share = usable(envelope.share * kJustBelowOne);
    return envelope;
  }

  // If d equals the bound, the same holds only where the subtraction was exact, as it is for
  // d <= |e| / 4 (Sterbenz's lemma). Rules that compare d itself need no such care.
  const double ulps = usable(std::min(tolerance.ulps_away, tolerance.ulps_toward)) * envelope.share;
  Envelope rule{DBL_MAX, DBL_MAX, DBL_MAX, DBL_MAX, 1};
  limit_ulps(rule, precision, ulps);
  if (precision.compare_difference_from > 0) {
    rule.floor = usable(rule.floor * kJustBelowOne);
    if (rule.per_binade > 0.25) rule.per_binade *= kJustBelowOne;
  }
  envelope.per_binade = std::min(envelope.per_binade, rule.per_binade);
  envelope.floor = std::min(envelope.floor, rule.floor);
  return envelope;
}

}  // namespace ulpcheck
