// Applies a rule to a format, giving the constants that kernels need.
#pragma once

#include "core/format.hpp"
#include "kernels/kernels.hpp"

namespace ulpcheck {

// `format` is the format under test, and `reference` the one that the reference is stored in.
Precision make_precision(const Format& format, const Format& reference);

Criterion make_criterion(Tolerance tolerance, const Format& format, const Precision& precision);

inline bool is_tosa(const Tolerance& tolerance) { return tolerance.formula >= kFirstTosaFormula; }

// The others may round the ends of an interval, and know about the format's range.
inline bool limits_the_difference(const Tolerance& tolerance) {
  return tolerance.formula == Formula::kClose || tolerance.formula == Formula::kPerElement;
}

}  // namespace ulpcheck
