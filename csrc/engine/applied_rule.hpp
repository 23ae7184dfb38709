// Computes the constants that kernels need for a rule and a format.
#pragma once

#include "model/format.hpp"
#include "model/rule.hpp"

namespace ulpcheck {

// `format` is the format under test, and `reference` the one that the reference is stored in.
Precision make_precision(const Format& format, const Format& reference);

AppliedRule apply_to_format(const Rule& rule, const Format& format, const Precision& precision);

}  // namespace ulpcheck
