// The limits on the distance between two codes, each with its proof. `e` is the reference.
#include <cmath>

#include "engine/fast_paths/limits.hpp"

namespace ulpcheck {
namespace {

constexpr double kLargestDistance = 0x1p50;  // Doubles hold all the integers that arise.

// An error up to this share of its allowance does not raise the share of the tolerance used.
double quiet_share(const Maxima& maxima) {
  return maxima.tolerance_used < 1 ? maxima.tolerance_used * (1 - 0x1p-40) : 1;
}

// The least magnitude at which an error of `distance` has a relative error of at most `relative`,
// or `ceiling` if that is less.
double least_magnitude(double distance, double relative, double ceiling) {
  if (distance == 0) return 1;
  double magnitude = std::clamp(std::floor(distance / relative), 1.0, ceiling);
  while (magnitude < ceiling && distance / magnitude > relative) ++magnitude;
  return magnitude;
}

// Finds the errors up to `most` that raise no maximum. If none do, it finds equal integers.
CodeLimits near_integers(double most, const Maxima& maxima, const Format& format, bool takes_zero) {
  const double largest = std::min(power_of_two(format.bits) - 1, kLargestDistance);
  most = std::floor(std::min({most, maxima.max_abs_error, maxima.max_ulp_error, largest}));
  const double first = least_magnitude(most, maxima.max_rel_error, largest);
  if (first == largest) return near_integers(0, maxima, format, true);
  const auto whole = [](double x) { return static_cast<std::uint64_t>(x); };
  return {.bytes = format.bytes,
          .is_float = false,
          .takes_zero = takes_zero,
          .takes_smaller = maxima.max_rel_error >= 1,
          .sign = std::uint64_t{format.kind == Kind::kSigned} << (format.bits - 1),
          .most = whole(most),
          .first = whole(first),
          .most_anywhere = takes_zero ? whole(std::min(most, maxima.max_rel_error)) : 0,
          .last = 0,
          .last_equal = 0};
}

// Up to 2^fraction_bits codes from e lie in its binade or the next. So n steps come to at most
// 2n - 1 ULPs of e, and at most n * epsilon * |e| for a normal e. For a subnormal e they are n
// ULPs. `first` and `last` also keep the other code finite, and of the same sign.
CodeLimits near_floats(const AppliedRule& applied, const Maxima& maxima, const Format& format,
                       double share) {
  const RuleParams& params = applied.params;
  const Precision& precision = applied.precision;
  const double least_normal = power_of_two(format.fraction_bits);
  double ulps = maxima.max_ulp_error, relative = maxima.max_rel_error;
  double absolute = usable(maxima.max_abs_error);
  bool is_relative = false;
  if (params.formula == Formula::kUlp) {
    ulps = std::min(ulps, usable(std::min(params.ulps_away, params.ulps_toward)) * share);
    if (params.underflow == Underflow::kBand) ulps = 0;
  } else if (usable(params.relative) * share >= precision.epsilon) {
    relative = std::min(relative, usable(params.relative) * share);
    is_relative = true;
  } else {
    absolute = std::min(absolute, usable(params.absolute) * share);
  }

  // More steps would cost the largest and smallest references, and gain little. Float8 has its
  // table.
  const double most_steps = format.bytes == 1 ? 1 : 4;
  const double steps = std::floor(std::min(
      {most_steps, least_normal, (std::floor(ulps) + 1) / 2, relative / precision.epsilon}));
  const double widest = std::max(2 * steps - 1, 1.0);
  int top_ulp = ilog2(absolute / widest);
  if (power_of_two(top_ulp) * widest > absolute) --top_ulp;
  const int binades = std::min(top_ulp + format.fraction_bits - format.min_exponent + 1, 256);
  const double largest = static_cast<double>(largest_code(format));
  const double last = std::min((binades + 1) * least_normal - 1, largest - steps);

  const bool has_floor =
      !is_relative || usable(params.absolute) * share >= steps * precision.min_ulp;
  const double first = std::max(
      steps + (format.specials == Specials::kNanAtNegativeZero),
      has_floor ? least_magnitude(steps, maxima.max_rel_error, least_normal) : least_normal);
  const bool any_near = steps >= 1 && binades >= 1 && first <= last;
  const auto whole = [](double x) { return static_cast<std::uint64_t>(x); };
  const std::uint64_t sign = std::uint64_t{1} << (format.bits - 1);
  return {.bytes = format.bytes,
          .is_float = true,
          .takes_zero = false,
          .takes_smaller = false,
          .sign = sign,
          .most = any_near ? whole(steps) : 0,
          .first = any_near ? whole(first) : 1,
          .last = any_near ? whole(last) : 1,
          .last_equal = last_equal_code(params, format)};
}

}  // namespace

std::uint64_t last_equal_code(const RuleParams& params, const Format& format) {
  if (params.equal_nan) return (std::uint64_t{1} << (format.bits - 1)) - 1;
  return largest_code(format) + (format.specials == Specials::kIeee);
}

CodeLimits make_code_limits(const AppliedRule& applied, const Maxima& maxima,
                            const Format& format) {
  const RuleParams& params = applied.params;
  const double share = quiet_share(maxima);
  if (is_float(format)) return near_floats(applied, maxima, format, share);

  // Ulp allows no error at a zero reference. Close allows at least atol everywhere.
  const bool in_ulps = params.formula == Formula::kUlp;
  const double bound = in_ulps ? std::min(params.ulps_away, params.ulps_toward) : params.absolute;
  const double most = std::isinf(bound) ? bound : bound * share;
  return near_integers(most, maxima, format, !in_ulps);
}

// Under a constant bound, mismatches rank by their error.
std::optional<IntegerFailureLimits> make_integer_failure_limits(const AppliedRule& applied,
                                                                const Maxima& maxima,
                                                                const Format& format,
                                                                const Bar& bar) {
  const RuleParams& params = applied.params;
  if (is_float(format) || params.formula != Formula::kClose || params.relative != 0) return {};
  const Severity& severity = bar.rank.severity;
  if (bar.rank.finite && !(severity.error / params.absolute <= severity.ratio)) return {};
  const double most = bar.rank.finite ? severity.error - !bar.wins_ties : INFINITY;
  const CodeLimits ordinary = near_integers(most, maxima, format, true);
  if (params.absolute >= static_cast<double>(ordinary.most)) return {};
  return {{ordinary, static_cast<std::uint64_t>(params.absolute * quiet_share(maxima)),
           static_cast<std::uint64_t>(params.absolute)}};
}

}  // namespace ulpcheck
