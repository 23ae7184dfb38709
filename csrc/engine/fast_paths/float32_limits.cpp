// The limits of kernels/prefilter_f32.hpp, with their proof. `e` is the reference.
#include <cmath>

#include "engine/fast_paths/limits.hpp"
#include "engine/fast_paths/to_float32.hpp"

namespace ulpcheck {

// Rounding e to float32 moves it by at most 2^-23 of its binade, or of the floor, and a subnormal
// limit is rounded by half as much. kRounding covers both, and lowered() the other roundings. With
// a positive factor, a value equal to the rounded e passes too. If that is an infinity, e is beyond
// the format's range.
std::optional<Float32Limits> make_float32_limits(const AppliedRule& applied, const Maxima& maxima) {
  using enum Float32Limits::Form;
  const RuleParams& params = applied.params;
  const bool in_ulps = params.formula == Formula::kUlp;
  if (!in_ulps && params.formula != Formula::kAbsError) return {};
  const double ulps = std::min({params.ulps_away, params.ulps_toward, 0x1p20});
  const float factor =
      lowered(in_ulps ? ulps * applied.precision.epsilon : applied.abs_error_scale);
  if (params.underflow == Underflow::kBand || factor <= Float32Limits::kRounding) return {};
  const auto floor = static_cast<float>(applied.precision.min_normal);
  if (!measures_errors(maxima) && maxima.tolerance_used >= 1)
    return Float32Limits{in_ulps ? kUlp : kAbsError, factor, floor};
  if (!in_ulps) return {};

  // While the relative limit is small, FLT_MIN covers the rounding of a subnormal e. A zero has a
  // relative error of exactly 1, which many elements of a narrow format tie with.
  const SafeLimits safe = make_safe_limits(applied, maxima);
  const float least = std::min(factor, lowered(std::min(safe.per_binade, safe.floor / floor)));
  if (least <= Float32Limits::kRounding) return {};
  return Float32Limits{.form = kUlpAndMaxima,
                       .factor = least,
                       .floor = floor,
                       .absolute = lowered(safe.absolute),
                       .relative = lowered(std::min(safe.relative, 2.0)),
                       .exempt = safe.relative >= 1 ? 0.0f : NAN};
}

}  // namespace ulpcheck
