// The limits of kernels/screen.hpp, each with its proof. `e` is the reference, and b its binade.
//
// The screen admits an error that equals its limit. So its error is never below the judge's, and
// each limit is either exact, as a factor times b is, or lowered by more than its rounding.
// Errors and limits are scaled until every error but zero is a normal number. A limit that
// underflows, and may have been rounded up, then admits nothing.
#include <cmath>
#include <tuple>

#include "engine/fast_paths/limits.hpp"
#include "engine/fast_paths/to_float32.hpp"

namespace ulpcheck {
namespace {

// Up to this share of |e|, a subtraction is exact (Sterbenz's lemma).
constexpr double kExactUpTo = 0.25;

// Float32 rounds a difference by less than this factor.
constexpr double kRoundingUp = 1 + 0x1p-22;

// From here up, the judge's own allowances have only relative rounding errors.
constexpr double kLeastAllowance = 0x1p-900;

// Scales a limit, and rounds it down to the type of the lanes.
struct Lanes {
  bool are_float32;

  double scale() const { return are_float32 ? 0x1p24 : 0x1p53; }
  double least() const { return are_float32 ? FLT_MIN : DBL_MIN; }
  double most() const { return are_float32 ? FLT_MAX : DBL_MAX; }
  double rounded(double x) const { return are_float32 ? rounded_down(x) : std::min(x, DBL_MAX); }
  double exact(double x) const { return rounded(x * scale()); }
  double lowered(double x) const { return rounded(x * scale() * (1 - 0x1p-20)); }

  // Whether scaling and rounding change x by no more than a relative rounding error.
  bool hold(double x) const { return x == 0 || (x * scale() > least() && x * scale() < most()); }
};

// max(slope * b, intercept) in ULPs, and otherwise slope * |e| + intercept.
struct Allowance {
  bool in_ulps;
  double slope, intercept, at_zero;

  bool is_normal() const { return slope == 0 || intercept >= kLeastAllowance; }
};

// The largest error that uses no more than this share of a constant allowance. Codes
// differ by few amounts, so many errors may tie with it.
double with_ties(double allowance, double share) {
  allowance = usable(allowance);
  if (share >= 1) return allowance;
  double error = usable(allowance * usable(share) * kJustBelowOne);
  for (int step = 0; step < 8 && error > 0; ++step) {
    const double next = std::nextafter(error, DBL_MAX);
    if (next / allowance <= share) error = next;
  }
  return error;
}

// Ulp tests an interval, which a rounded error may reach while the true one lies outside. Float32
// lanes round errors up. In float64 lanes, a tie passes only where the subtraction is exact.
Allowance allowance_of(const ScreenedRule& rule, double share, double used, Lanes lanes) {
  const auto& [params, precision] = std::tie(rule.applied.params, rule.applied.precision);
  const auto shared = [&](double x) { return usable(usable(x) * share); };
  if (params.formula == Formula::kClose) {
    const double absolute =
        params.relative == 0 ? with_ties(params.absolute, used) : shared(params.absolute);
    return {false, shared(params.relative), absolute, absolute};
  }
  const double ulps = with_ties(std::min(params.ulps_away, params.ulps_toward), used);
  const double caution = lanes.are_float32 ? 1 : kJustBelowOne;
  const double slope = usable(ulps * precision.epsilon), floor = shared(rule.floor);
  return {true, slope > kExactUpTo ? slope * caution : slope,
          std::max(usable(ulps * precision.min_ulp * caution), floor), floor};
}

// Two codes of 16 bits or fewer that are near each other differ by a multiple of half a ULP, so
// many errors tie with an allowance in ULPs. Its slope can rise to admit them although they are
// rounded up, since the next multiple is far off. Returns the factor by which it can.
double room_for_ties(const Allowance& allowance, Storage storage) {
  const Format& format = storage.actual;
  const bool differs_by_steps = allowance.in_ulps && allowance.slope <= kExactUpTo &&
                                &format == &storage.expected && format.bits <= 16;
  const bool can_tie = differs_by_steps && std::fmod(allowance.slope, ulp(format, 1) / 2) == 0;
  return can_tie ? kRoundingUp * kRoundingUp : 1;
}

// Whether an error that is clearly above the screen's allowance is surely above the judge's.
bool shows_failures(const ScreenedRule& rule, const Allowance& allowance, Lanes lanes) {
  const auto& [params, precision] = std::tie(rule.applied.params, rule.applied.precision);
  const auto is_held = [&](double x) { return lanes.hold(x) && (x == 0 || x >= kLeastAllowance); };
  if (!allowance.in_ulps) return is_held(params.relative) && is_held(params.absolute);

  // The judge rounds the ends of a narrow interval by more than the screen's margin.
  const bool has_clear_ends =
      precision.compare_difference_from == 0 || params.ulps_away == 0 || allowance.slope >= 0x1p-30;
  return params.ulps_away == params.ulps_toward && allowance.slope <= 0.5 && has_clear_ends &&
         is_held(params.ulps_away) && is_held(allowance.slope) && is_held(rule.floor) &&
         (allowance.slope > 0 || params.ulps_away == 0);
}

// Below this reference, failures are left to the judge. Under Ulp, flushing and the underflow band
// matter only below twice the least normal number. A zero there passes a floor that is as large.
double least_failing(const ScreenedRule& rule, const Allowance& allowance, Lanes lanes) {
  const double least = std::max(kLeastAllowance, lanes.least() / lanes.scale());
  const double for_rounding = allowance.slope > 0 ? 2 * least / allowance.slope : 0;
  if (!allowance.in_ulps) return allowance.is_normal() || lanes.are_float32 ? 0 : for_rounding;
  const double for_flushing = 2 * rule.applied.precision.min_normal;
  if (rule.floor >= std::max(for_flushing, least)) return 0;
  return power_of_two(ilog2(std::max(for_flushing, 2 * for_rounding)));
}

// A mismatch ranks below the bar if its ratio is lower. It also does if neither its ratio nor its
// error is higher, and it loses a tie. Returns the largest such error at a zero reference.
double keep_below_bar(ScreenLimits& limits, const ScreenedRule& rule, const Allowance& allowance,
                      const Bar& bar, Lanes lanes) {
  const Severity& severity = bar.rank.severity;
  const double ratio = usable(std::min(severity.ratio, 0x1p500));
  const double error = !bar.rank.finite ? DBL_MAX
                       : bar.wins_ties  ? usable(severity.error)
                                        : usable(severity.error * kJustBelowOne);

  // Whether an error up to the bar's has no higher ratio where only atol is allowed. Another member
  // of a joined rule, or another allowance, may have ranked the bar, hence the division.
  const bool ties_at_atol =
      !allowance.in_ulps && severity.error / rule.applied.params.absolute <= severity.ratio;
  const bool is_constant = ties_at_atol && allowance.slope == 0;
  const bool ranks_by_error = !bar.rank.finite || std::isinf(severity.ratio) || is_constant;
  const double tied = ranks_by_error ? lanes.exact(error) : 0;
  if (!allowance.in_ulps) {
    limits.ordinary = {lanes.lowered(usable(ratio * allowance.slope)),
                       std::max(lanes.lowered(usable(ratio * allowance.intercept)), tied)};
    return std::max(limits.ordinary.intercept, ties_at_atol ? lanes.exact(error) : 0);
  }
  limits.ordinary = {lanes.rounded(ratio * (1 - 0x1p-20)), tied};
  const double n = rule.applied.params.ulps_away, ulps = usable(severity.ratio * n);
  if (!ranks_by_error && rule.floor == 0 && ulps > 0 && ulps / n <= severity.ratio) {
    limits.tied = {lanes.exact(usable(ulps * rule.applied.precision.epsilon)), lanes.exact(error)};
    limits.refinements |= ScreenLimits::kTiesWithBar;
  }
  const bool ties_at_floor = rule.floor > 0 && severity.error / rule.floor <= severity.ratio;
  if (!ranks_by_error && ties_at_floor) {  // No reference is allowed less than the floor.
    limits.tied = {lanes.most(), lanes.exact(error)};
    limits.refinements |= ScreenLimits::kTiesWithBar;
  }
  return std::max(lanes.lowered(usable(ratio * allowance.at_zero)),
                  ties_at_floor ? lanes.exact(error) : tied);
}

// Moves the rule into the terms of the maxima if it has their form, and otherwise tells whether it
// still binds. One of its terms alone may admit every error that they do.
bool binds_after_folding(const Allowance& allowance, SafeLimits& safe) {
  if (allowance.slope == 0) {
    safe.absolute = std::min(safe.absolute, allowance.intercept);
    return false;
  }
  if (allowance.in_ulps && allowance.at_zero == 0) {
    safe.per_binade = std::min(safe.per_binade, allowance.slope);
    safe.floor = std::min(safe.floor, allowance.intercept);
    return false;
  }
  if (safe.absolute <= allowance.intercept) return false;
  return allowance.in_ulps ? safe.per_binade > allowance.slope || safe.floor > allowance.intercept
                           : safe.relative > allowance.slope * kJustBelowOne;
}

// Where the maxima admit only exact differences, the screen does not round up, so that ties pass.
void choose_scales(ScreenLimits& limits, const SafeLimits& safe, Storage storage, Lanes lanes) {
  const Format& format = storage.actual;
  const bool are_all_exact = !lanes.are_float32 || !is_float(storage.expected) ||
                             (&format == &storage.expected &&
                              std::min(2 * format.max, safe.absolute) <= 0x1p23 * ulp(format, 0));
  const auto scale_up_to = [&](double relative) {
    const bool is_exact = are_all_exact || (limits.watches_maxima && relative <= kExactUpTo);
    return lanes.scale() * (is_exact ? 1 : kRoundingUp);
  };
  limits.scale = lanes.scale();
  limits.coarse_scale = scale_up_to(std::min(safe.relative, safe.per_binade));
  limits.fine_scale = scale_up_to(safe.relative);
  const auto unscaled = [&](double x) { return rounded_down(x / limits.coarse_scale); };
  limits.unscaled = {unscaled(limits.absolute), unscaled(limits.least_factor),
                     unscaled(limits.allowed.slope), unscaled(limits.allowed.intercept)};
  if (limits.fine_scale != limits.scale) limits.refinements |= ScreenLimits::kExactErrors;
}

// An error at a zero reference is exact. So however far it is rounded up, it is within the limit if
// it stays below what the next float after the limit is rounded up to.
double for_rounded_up(double limit, double rounding) {
  if (rounding == 1) return limit;
  const float next = std::nextafter(static_cast<float>(limit), INFINITY);
  return std::nextafter(next * static_cast<float>(rounding), 0.0f);
}

}  // namespace

std::optional<ScreenLimits> make_screen_limits(const ScreenedRule& rule, const Maxima& maxima,
                                               Storage storage, const Bar* bar) {
  using enum Screened;
  const bool by_moduli = storage.numbers == kModuli || storage.numbers == kRoughModuli;
  const Lanes lanes{storage.numbers != kModuli &&
                    storage.expected.bits <= (is_float(storage.expected) ? 32 : 16)};
  const Precision& precision = rule.applied.precision;
  SafeLimits safe = raising_none_of(maxima, precision);
  const Allowance allowance = allowance_of(rule, safe.share, maxima.tolerance_used, lanes);
  if (safe.share < 1 && !lanes.are_float32 && !allowance.is_normal()) return std::nullopt;

  ScreenLimits limits{};
  if (precision.epsilon == 0) {  // The ULP of integers is constant.
    safe.absolute = std::min(safe.absolute, safe.floor);
    safe.per_binade = DBL_MAX;
  } else if (by_moduli) {
    limits.part_scale =
        lanes.scale() * (lanes.are_float32 && safe.per_binade > kExactUpTo ? kRoundingUp : 1);
    limits.of_parts = {lanes.exact(safe.per_binade), lanes.exact(safe.floor)};
    safe.per_binade = safe.floor = DBL_MAX;
  }

  // Underflow::kBand cuts the interval off at zero. This limit keeps a value on the side of e.
  const bool has_band = allowance.in_ulps && rule.applied.params.underflow == Underflow::kBand;
  if (has_band) safe.relative = std::min(safe.relative, 0.5);

  limits.allowed = allowance.in_ulps || allowance.slope == 0
                       ? Line{lanes.exact(allowance.slope), lanes.exact(allowance.intercept)}
                       : Line{lanes.lowered(allowance.slope), lanes.lowered(allowance.intercept)};
  const double allowed_at_zero = lanes.exact(allowance.at_zero);
  const double raised = room_for_ties(allowance, storage);
  limits.allowed.slope = lanes.rounded(limits.allowed.slope * raised);

  // Every form but one has the terms of the maxima. They shut out a zero reference, which Ulp
  // treats apart, unless the screen takes kZeroReferences.
  using enum ScreenLimits::Form;
  double at_zero = allowed_at_zero;
  if (bar && safe.share > 1 - 0x1p-21 && shows_failures(rule, allowance, lanes)) {
    limits.least_failing = least_failing(rule, allowance, lanes);
    limits.form = allowance.in_ulps          ? kFailingUlp
                  : allowance.slope == 0     ? kFailingConstant
                  : limits.least_failing > 0 ? kFailingRelative
                                             : kFailingClose;
    at_zero = keep_below_bar(limits, rule, allowance, *bar, lanes);
    limits.ordinary.slope = lanes.rounded(limits.ordinary.slope / raised);  // It multiplies A.
  } else if (!measures_errors(maxima) && !allowance.in_ulps) {
    limits.form = kCloseAlone;
  } else {
    limits.form = !binds_after_folding(allowance, safe) ? kMaximaAlone
                  : allowance.in_ulps                   ? kUlp
                                                        : kClose;
  }
  limits.watches_maxima = limits.form != kCloseAlone;

  // b is at most |e|, so one factor of b can stand for the relative error and the error in ULPs.
  const bool is_power_of_two = safe.relative == power_of_two(ilog2(safe.relative));
  limits.absolute = lanes.exact(safe.absolute);
  limits.relative = is_power_of_two && lanes.hold(safe.relative) ? lanes.exact(safe.relative)
                                                                 : lanes.lowered(safe.relative);
  limits.ulps = {lanes.exact(safe.per_binade), lanes.exact(safe.floor)};
  limits.least_factor = lanes.exact(std::min(safe.relative, safe.per_binade));
  const double limit_at_zero = std::min({at_zero, limits.absolute, limits.ulps.intercept});
  if (limits.form == kFailingConstant) limits.absolute = std::min(limits.absolute, at_zero);
  choose_scales(limits, safe, storage, lanes);
  if (by_moduli) limits.refinements &= ~ScreenLimits::kExactErrors;
  const bool rounds_up = storage.numbers == kRoughModuli || limits.fine_scale != limits.scale;
  if (rounds_up && safe.relative == 1) limits.refinements |= ScreenLimits::kZeroResults;
  for (const bool is_fine : {false, true}) {
    const double scale = is_fine ? limits.fine_scale : limits.coarse_scale;
    const double rounding = by_moduli ? 1 : scale / limits.scale;
    limits.at_zero[is_fine] = {for_rounded_up(allowed_at_zero, rounding),
                               for_rounded_up(limit_at_zero, rounding)};
  }

  // A zero reference has no relative error, but a zero part of a complex one shares in it.
  if (limits.watches_maxima) limits.refinements |= ScreenLimits::kFineMaxima;
  if (limits.watches_maxima && limit_at_zero > 0 && storage.numbers != kParts) {
    limits.refinements |= ScreenLimits::kZeroReferences;
  }
  // The float64 prefilter passes equal infinities too, and in such lanes it does so sooner.
  const bool is_best_here = lanes.are_float32 || bar || storage.numbers == kParts;
  if (is_float(storage.actual) && !by_moduli && is_best_here) {
    limits.refinements |= ScreenLimits::kInfinities;
  }
  return limits;
}

std::optional<ScreenLimits> beside_nans(ScreenLimits limits) {
  using enum ScreenLimits::Form;
  if (limits.form != kMaximaAlone && limits.form != kClose) return std::nullopt;
  if (limits.form == kMaximaAlone) limits.allowed = {0, limits.absolute};
  limits.form = kBesideNans;
  return limits;
}

}  // namespace ulpcheck
