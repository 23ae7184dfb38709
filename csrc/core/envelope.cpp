// The screen must never clear a lane that the judge would fail, or that would change the report.
// Each limit below comes with the reason why it cannot. `d` is the rounded |a - e|.
#include "core/envelope.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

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

// The relative limit is zero where e is, so a zero reference admits only a zero. That covers the
// rules that allow nothing there.
Envelope raising_none_of(const Figures& figures, const Precision& precision) {
  Envelope envelope{.absolute = usable(figures.max_abs_error),
                    .relative = cautious(figures.max_rel_error),
                    .per_binade = DBL_MAX,
                    .floor = DBL_MAX,
                    .share = cautious(std::min(figures.tolerance_used, 1.0))};
  limit_ulps(envelope, precision, figures.max_ulp_error);
  return envelope;
}

// Lower by far more than the few roundings of the skim can add, and not subnormal.
float lowered(double x) {
  x *= 1 - 0x1p-20;
  return x < FLT_MIN ? 0 : static_cast<float>(std::min<double>(x, FLT_MAX));
}

float rounded_down(double x) {
  const float nearest = static_cast<float>(std::min<double>(x, FLT_MAX));
  return nearest > x ? std::nextafter(nearest, 0.0f) : nearest;
}

}  // namespace

Envelope make_envelope(const Criterion& criterion, const Figures& figures) {
  const Tolerance& tolerance = criterion.tolerance;
  const Precision& precision = criterion.precision;
  Envelope envelope = raising_none_of(figures, precision);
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

Sieve make_sieve(const Criterion& criterion, const Figures& figures, const Rank& bar) {
  const Tolerance& tolerance = criterion.tolerance;
  const bool in_ulps = tolerance.formula == Formula::kUlp;
  const double most = in_ulps ? std::max(tolerance.ulps_away, tolerance.ulps_toward) : 1;
  const double least = in_ulps ? std::min(tolerance.ulps_away, tolerance.ulps_toward) : 1;

  // The factor and |e| * 2^-50 cover the rounding of the interval's ends and of d. Flushing and
  // the band move an end by less than the smallest normal number.
  Sieve sieve{.figures = raising_none_of(figures, criterion.precision),
              .fails_beyond = most * (1 + 0x1p-49),
              .margin = 2 * std::max(criterion.precision.min_normal, DBL_MIN),
              .ordinary_up_to = 0,
              .ordinary_error = DBL_MAX};
  if (!bar.finite) return sieve;

  // A mismatch ranks below the bar if its ratio does, or if that is infinite and its error does.
  // The last test also takes a tie, which is lost by the later index.
  const double ratio = usable(std::min(bar.severity.ratio, 0x1p500) * kJustBelowOne);
  sieve.ordinary_up_to = usable(usable(ratio * usable(least)) * kJustBelowOne * kJustBelowOne);
  sieve.margin = std::max(sieve.margin, 2 * ratio * DBL_MIN);  // Rules out subnormal allowances.
  sieve.ordinary_error = std::isinf(bar.severity.ratio) ? bar.severity.error : 0;
  return sieve;
}

// Rounding keeps order. So if the error is below a term in float32, the true distance is below the
// true term, and that is all that the envelope and Ulp ask. A float64 reference is rounded first:
// the kernel adds that to the error and takes it off |e|, and lowered() covers its own roundings.
Skim make_skim(const Criterion& criterion, const Figures& figures, const Format& tested,
               const Format& reference) {
  using enum Skim::Terms;
  const Tolerance& tolerance = criterion.tolerance;
  const Precision& precision = criterion.precision;
  Envelope envelope = raising_none_of(figures, precision);
  const bool in_ulps = tolerance.formula == Formula::kUlp;
  if (in_ulps) {
    const double ulps = usable(std::min(tolerance.ulps_away, tolerance.ulps_toward));
    limit_ulps(envelope, precision, ulps * envelope.share);
  }
  if (tolerance.underflow == Underflow::kBand) envelope.relative = std::min(envelope.relative, 0.5);

  const bool is_rounded = reference.bits == 64;
  const auto down = is_rounded ? lowered : rounded_down;

  // Errors often equal a limit. If they are exact, being below the next float means being at most
  // this one. They are below |e| / 2 (Sterbenz's lemma), or as small multiples of the least ULP.
  const bool is_exact =
      envelope.relative <= 0.5 || (&tested == &reference && envelope.per_binade <= 0.25 &&
                                   envelope.floor <= 0x1p23 * precision.min_ulp);
  const auto bar = [&](double limit) {
    const float most = down(limit);
    return is_exact && !is_rounded && most > 0 ? std::nextafter(most, FLT_MAX) : most;
  };
  const bool measures =
      std::min({figures.max_abs_error, figures.max_rel_error, figures.max_ulp_error}) < INFINITY;
  return {.terms = in_ulps    ? kEnvelope
                   : measures ? kBoth
                              : kAllowance,
          .absolute = bar(envelope.absolute),
          .relative = down(envelope.relative),
          .per_binade = bar(envelope.per_binade),
          .floor = bar(envelope.floor),
          .rtol = lowered(usable(tolerance.relative) * envelope.share),
          // A subnormal product may round up, though by less than FLT_MIN.
          .atol = lowered(usable(tolerance.absolute) * envelope.share) - FLT_MIN,
          .exempt = envelope.relative >= 1 ? 0.0f : NAN};  // A zero has a relative error of 1.
}

// Rounding e to float32 moves it by at most 2^-23 of its binade, or of the floor, and a subnormal
// limit is rounded by half as much. kRounding covers both, and lowered() the other roundings. With
// a positive factor, so does a value that equals the rounded e pass. If that is an infinity, e is
// beyond the format's range.
std::optional<WideSkim> make_wide_skim(const Criterion& criterion) {
  const Tolerance& tolerance = criterion.tolerance;
  const bool in_ulps = tolerance.formula == Formula::kUlp;
  if (!in_ulps && tolerance.formula != Formula::kAbsError) return {};
  const double ulps = std::min({tolerance.ulps_away, tolerance.ulps_toward, 0x1p20});
  const float factor =
      lowered(in_ulps ? ulps * criterion.precision.epsilon : criterion.abs_error_scale);
  if (tolerance.underflow == Underflow::kBand || factor <= WideSkim::kRounding) return {};
  return WideSkim{in_ulps, factor, static_cast<float>(criterion.precision.min_normal)};
}

// A neighbour is at most ulp(e) away, which for a normal e is at most epsilon * |e|. Leaving out
// zero and the largest finite code keeps it finite and of the same sign, unless -0 is a NaN.
std::optional<Neighbours> make_neighbours(const Criterion& criterion, const Format& format) {
  const Tolerance& tolerance = criterion.tolerance;
  const Precision& precision = criterion.precision;
  const bool in_ulps = tolerance.formula == Formula::kUlp;
  const bool allows_one = in_ulps ? std::min(tolerance.ulps_away, tolerance.ulps_toward) >= 1
                                  : tolerance.relative >= precision.epsilon;
  if (format.bytes > 2 || format.specials == Specials::kNanAtNegativeZero || !allows_one ||
      tolerance.underflow == Underflow::kBand)
    return {};

  const int first_normal = 1 << format.fraction_bits;
  const int largest = (ilog2(format.max) - format.min_exponent) * first_normal +
                      static_cast<int>(format.max / ulp(format, format.max));
  const bool has_floor = in_ulps || tolerance.absolute >= precision.min_ulp;
  return Neighbours{format.bytes, has_floor ? 1 : first_normal, largest - 1};
}

}  // namespace ulpcheck
