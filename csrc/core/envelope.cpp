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

std::optional<Skim> make_skim(const Criterion& criterion, double scale) {
  const Tolerance& tolerance = criterion.tolerance;
  const Precision& precision = criterion.precision;
  if (tolerance.formula == Formula::kClose) {
    // A subnormal product may round up, though by less than FLT_MIN.
    return Skim{false, lowered(tolerance.relative), lowered(tolerance.absolute / scale) - FLT_MIN};
  }
  if (tolerance.formula != Formula::kUlp || tolerance.underflow == Underflow::kBand) return {};

  // Within |e| / 2 the subtraction is exact, and the error is a multiple of half a ULP. So one that
  // is below n + 1/4 ULPs is at most n. A subnormal limit rounds to a whole ULP, and no further.
  const double given = std::min(tolerance.ulps_away, tolerance.ulps_toward);
  const double n = std::floor(2 * std::min({given, 0.25 / precision.epsilon, 1024.0})) / 2;
  const double floor = precision.min_normal > FLT_MIN ? precision.min_normal / scale : 0;
  return Skim{true, static_cast<float>((n + 0.25) * precision.epsilon), static_cast<float>(floor)};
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
  if (format.bytes > 2 || format.specials == Specials::kNanAtNegativeZero || !allows_one) return {};

  const int first_normal = 1 << format.fraction_bits;
  const int largest = (ilog2(format.max) - format.min_exponent) * first_normal +
                      static_cast<int>(format.max / ulp(format, format.max));
  const bool has_floor = in_ulps || tolerance.absolute >= precision.min_ulp;
  return Neighbours{format.bytes, has_floor ? 1 : first_normal, largest - 1};
}

}  // namespace ulpcheck
