// Works out the limits of the fast paths.
#pragma once

#include <optional>

#include "kernels/kernels.hpp"
#include "model/format.hpp"
#include "result/rank.hpp"

namespace ulpcheck {

// Errors within this raise none of the `maxima`. With the term that kernels/prefilter_f64.hpp adds
// for the rule, they also pass `applied`, if the value under test is within its format's range.
SafeLimits make_safe_limits(const AppliedRule& applied, const Maxima& maxima);

// For a format that does not saturate, and values within its range. `bar` is as in Tally.
FailureLimits make_failure_limits(const AppliedRule& applied, const Maxima& maxima,
                                  const Rank& bar);

// For Ulp and Close, and values that are stored in the format under test.
Float32Limits make_float32_limits(const AppliedRule& applied, const Maxima& maxima,
                                  const Format& tested, const Format& reference);

// For a verdict alone. Nothing if the rule has no such form.
std::optional<Float32VerdictLimits> make_float32_verdict_limits(const AppliedRule& applied);

// Likewise, for Ulp or Close on two sides of one signed float of 8 or 16 bits.
std::optional<Neighbours> make_neighbours(const AppliedRule& applied, const Format& format);

}  // namespace ulpcheck
