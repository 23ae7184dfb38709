// Computes the thresholds that the fast paths compare errors with.
#pragma once

#include <optional>

#include "kernels/kernels.hpp"
#include "model/format.hpp"
#include "result/rank.hpp"

namespace ulpcheck {

// Errors within these limits raise none of the `maxima`. Within the allowance term that
// kernels/prefilter_f64.hpp adds, they also pass `applied`, if the value is in its format's range.
SafeLimits make_safe_limits(const AppliedRule& applied, const Maxima& maxima);

// For a format that does not saturate, and values within its range. `bar` is Tally::rank_to_beat().
FailureLimits make_failure_limits(const AppliedRule& applied, const Maxima& maxima,
                                  const Rank& bar);

// For Ulp and Close, and values that are stored in the format under test.
Float32Limits make_float32_limits(const AppliedRule& applied, const Maxima& maxima,
                                  const Format& tested, const Format& reference);

// For checks that measure no maxima. Nothing unless the rule is Ulp or AbsError, and loose enough.
std::optional<Float32VerdictLimits> make_float32_verdict_limits(const AppliedRule& applied);

// For Ulp or Close with no maxima measured, on two sides of one float format of 8 or 16 bits.
std::optional<Neighbours> make_neighbours(const AppliedRule& applied, const Format& format);

}  // namespace ulpcheck
