// Computes the thresholds that the fast paths compare errors with. A lane that they settle must get
// the exact judge's verdict, and change nothing else in the report.
#pragma once

#include <algorithm>
#include <cfloat>
#include <optional>

#include "kernels/kernels.hpp"
#include "model/format.hpp"
#include "model/parameters.hpp"
#include "result/rank.hpp"

namespace ulpcheck {

// The mismatch that a sure failure must not outrank: Tally::rank_to_beat().
struct Bar {
  Rank rank;
  bool wins_ties;  // Whether it comes before every lane of the block.
};

// The formats in which the two sides are stored.
struct Storage {
  const Format& actual;
  const Format& expected;
  Screened numbers;
};

// Close, or Ulp on floats within their range. Ulp may have a Within joined to it, as its floor.
struct ScreenedRule {
  AppliedRule applied;
  double floor = 0;
};

// Clamps a factor to be finite, so that zero times it is zero, and flushes a subnormal one, which
// may have been rounded up.
inline double usable(double factor) { return factor < DBL_MIN ? 0 : std::min(factor, DBL_MAX); }

// Errors within these limits raise none of the `maxima`.
SafeLimits raising_none_of(const Maxima& maxima, const Precision& precision);

// Tightens `safe` to so many ULPs.
void limit_ulps(SafeLimits& safe, const Precision& precision, double ulps);

// Within these limits, and the allowance term that kernels/prefilter_f64.hpp adds, an error passes
// `applied` and raises no maximum, if the value is in its format's range.
SafeLimits make_safe_limits(const AppliedRule& applied, const Maxima& maxima);

// For a format that does not saturate, and values within its range.
FailureLimits make_failure_limits(const AppliedRule& applied, const Maxima& maxima, const Bar& bar);

// A complex number passes and raises no maximum if both its parts do so under these.
AppliedRule for_each_part(AppliedRule applied);
Maxima for_each_part(Maxima maxima);

// With a bar, they also count failures if they can. Nothing if the screen cannot take the rule.
std::optional<ScreenLimits> make_screen_limits(const ScreenedRule& rule, const Maxima& maxima,
                                               Storage storage, const Bar* bar);

// Limits for passes among real numbers, which then also fail a NaN against a reference below
// their `fails_nans_below`. Nothing if their form does not allow that.
std::optional<ScreenLimits> beside_nans(ScreenLimits limits);

// Nothing unless the rule is loose enough, and is Ulp, or AbsError with no maxima to watch.
std::optional<Float32Limits> make_float32_limits(const AppliedRule& applied, const Maxima& maxima);

// For Ulp and Close, with both sides stored in the format under test. The first finds passes. The
// second also finds failures, and is only for integers under a constant bound.
CodeLimits make_code_limits(const AppliedRule& applied, const Maxima& maxima, const Format& format);
std::optional<IntegerFailureLimits> make_integer_failure_limits(const AppliedRule& applied,
                                                                const Maxima& maxima,
                                                                const Format& format,
                                                                const Bar& bar);

// For Ulp and Close, with both sides stored in the format under test, an 8-bit float.
ByteLimits make_byte_limits(const AppliedRule& applied, const Maxima& maxima, const Format& format);
ByteFailureLimits make_byte_failure_limits(const AppliedRule& applied, const Maxima& maxima,
                                           const Format& format, const Bar& bar);

// The largest magnitude, as a code, at which a float passes for being equal to its reference.
std::uint64_t last_equal_code(const RuleParams& params, const Format& format);

inline bool measures_errors(const Maxima& maxima) {
  return std::min({maxima.max_abs_error, maxima.max_rel_error, maxima.max_ulp_error}) <= DBL_MAX;
}

}  // namespace ulpcheck
