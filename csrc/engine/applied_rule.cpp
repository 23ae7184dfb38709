#include "engine/applied_rule.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace ulpcheck {
namespace {

TosaConstants make_tosa_constants(const TosaParameters& given, const Format& format) {
  const Format& float32 = *find_format("float32");
  TosaConstants constants{};
  constants.given = given;

  constants.adds_rounding = format.bytes == 1;
  const Format& computed_in = constants.adds_rounding ? float32 : format;
  const double unit = std::max(std::abs(given.max), power_of_two(computed_in.min_exponent)) *
                      power_of_two(-computed_in.fraction_bits);
  constants.relative_bound = std::max(given.max * given.scale, given.ulp_bound * unit);

  const double half = power_of_two(-format.fraction_bits - 1);
  constants.growth = std::pow(1 + half, given.n) - 1;
  constants.least_shrinkage = std::pow(1 - half, given.n - 1);
  constants.most_growth = std::pow(1 + half, given.n - 1);

  // A value on its way to a narrower format is rounded to float32 first.
  const double tie = format.max + ulp(format, format.max) / 2;
  const double early = format.fraction_bits < float32.fraction_bits ? ulp(float32, tie) / 2 : 0;
  constants.rounds_to_infinity = format.specials == Specials::kIeee ? tie - early : NAN;
  return constants;
}

}  // namespace

Precision make_precision(const Format& format, const Format& reference) {
  Precision precision{};
  precision.min_ulp = ulp(format, 0);
  if (!is_float(format)) {
    precision.max = precision.max_below_zero = DBL_MAX;
    return precision;
  }
  precision.fixed_point = format.fields == Fields::kFixedPoint;
  precision.epsilon = precision.fixed_point ? 0 : power_of_two(-format.fraction_bits);
  precision.min_normal = power_of_two(format.min_exponent);
  precision.max = format.max;
  precision.max_below_zero = format.max + (precision.fixed_point ? precision.min_ulp : 0);
  precision.may_flush = format.may_flush;
  precision.saturates = format.specials == Specials::kNone;
  precision.overflows_to_nan = !precision.saturates && format.specials != Specials::kIeee;
  if (format.bits < 64) {
    // From 2^53 up, a 64-bit integer reference was rounded on its way to a double.
    precision.compare_difference_from = is_float(reference) ? INFINITY : 0x1p53;
  }
  return precision;
}

AppliedRule apply_to_format(const Rule& rule, const Format& format, const Precision& precision) {
  RuleParams params = rule.params;
  if (!is_float(format)) params.underflow = Underflow::kStrict;
  AppliedRule applied{params, precision, 0, {}};
  if (params.formula == Formula::kAbsError || params.formula == Formula::kTosaAbsError) {
    applied.abs_error_scale = std::pow(2.0, -format.fraction_bits / params.normal_divisor);
  }
  if (is_tosa(params)) applied.tosa = make_tosa_constants(rule.tosa, format);
  return applied;
}

}  // namespace ulpcheck
