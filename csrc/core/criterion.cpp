#include "core/criterion.hpp"

#include <cfloat>
#include <cmath>

namespace ulpcheck {

Precision make_precision(const Format& format, const Format& reference) {
  Precision precision{};
  precision.min_ulp = ulp(format, 0);
  precision.overflow = INFINITY;
  if (!is_float(format)) {
    precision.max = DBL_MAX;
    return precision;
  }
  precision.epsilon = exp2(-format.fraction_bits);
  precision.min_normal = exp2(format.min_exponent);
  precision.max = format.max;
  precision.may_flush = format.may_flush;
  precision.saturates = format.specials == Specials::kNone;
  precision.overflows_to_nan = !precision.saturates && format.specials != Specials::kIeee;
  if (precision.saturates) precision.overflow = format.max;
  if (format.bits < 64) {
    // From 2^53 up, a 64-bit integer reference was rounded on its way to a double.
    precision.compare_difference_from = is_float(reference) ? INFINITY : 0x1p53;
  }
  return precision;
}

Criterion make_criterion(Tolerance tolerance, const Format& format, const Precision& precision) {
  if (!is_float(format)) tolerance.underflow = Underflow::kStrict;
  const double scale = tolerance.formula == Formula::kAbsError
                           ? std::pow(2.0, -format.fraction_bits / tolerance.normal_divisor)
                           : 0;
  return {tolerance, precision, scale};
}

}  // namespace ulpcheck
