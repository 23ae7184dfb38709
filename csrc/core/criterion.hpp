// Applies a rule to a format, giving the constants that kernels need.
#pragma once

#include "core/format.hpp"
#include "kernels/kernels.hpp"

namespace ulpcheck {

// `format` is the format under test, and `reference` the one that the reference is stored in.
Precision make_precision(const Format& format, const Format& reference);

Criterion make_criterion(Tolerance tolerance, const Format& format, const Precision& precision);

inline bool bounds_an_interval(const Tolerance& tolerance) {
  return tolerance.formula == Formula::kUlp || tolerance.formula == Formula::kAbsError;
}

}  // namespace ulpcheck
