// The numbers that define a rule, and the maxima that measure an error, as plain data.
// The CUDA kernel includes this too, so it uses nothing of the standard library.
#pragma once

namespace ulpcheck {

enum class Formula {
  kUlp,
  kAbsError,
  kClose,  // Also Exact, and Within with one bound for all.
  kPerElement,

  // TOSA's modes other than ULP and EXACT. They accept a negative or NaN bound as input.
  kTosaAbsError,
  kPrecomputed,
  kFromBlock,
  kMaxRelative,
  kReduceProduct,
  kBoundedProduct,  // REDUCE_PRODUCT with bounds.
  kDotProduct,
  kFpSpecial,
  kRescaleInexact,
};
constexpr Formula kFirstTosaFormula = Formula::kTosaAbsError;
constexpr Formula kLastFormula = Formula::kRescaleInexact;

[[gnu::always_inline]] constexpr bool reads_bounds(Formula formula) {
  return formula != Formula::kUlp && formula != Formula::kClose &&
         formula != Formula::kMaxRelative && formula != Formula::kReduceProduct;
}

enum class Underflow { kStrict, kFlush, kBand };

// Named as in TOSA's configuration.
struct TosaParameters {
  bool bound_as_magnitude = false;  // ABS_ERROR
  double base_bound = 0;
  double max_compare = 0;
  double max = 0;  // MAX_RELATIVE
  double scale = 0;
  double ulp_bound = 0;
  double n = 0;          // REDUCE_PRODUCT
  double abs_bound = 0;  // DOT_PRODUCT
  double variance_error_bound = 0;
  bool tests_bias = false;
};

struct RuleParams {
  Formula formula = Formula::kClose;
  Underflow underflow = Underflow::kStrict;
  bool equal_nan = true;
  double ulps_away = 0;    // Ulp: n.
  double ulps_toward = 0;  // Ulp: lower.
  double absolute = 0;     // Close: atol. AbsError: lower_bound.
  double relative = 0;     // Close: rtol.
  double normal_divisor = 1;
  bool unbounded_passes_nan = false;  // TOSA: an infinite bound also passes a NaN.
};

// The format under test, as the constants that kernels use.
struct Precision {
  double epsilon;  // The ULP of 1; zero for integers, whose ULP does not grow.
  double min_ulp;
  double min_normal;
  double max;
  double max_below_zero;
  double compare_difference_from;  // From this |e| up, e + bound is too coarse: compare a - e.
  bool may_flush;
  bool overflows_to_nan;
  bool saturates;
  bool fixed_point;
};

// What TOSA's formulas need of their parameters and the format. h is half the format's epsilon.
struct TosaConstants {
  TosaParameters given;
  double relative_bound;      // MAX_RELATIVE: max(max * scale, ulp_bound * |max| * epsilon).
  bool adds_rounding;         // MAX_RELATIVE: whether the output's own rounding is added.
  double growth;              // (1 + h)^n - 1
  double least_shrinkage;     // (1 - h)^(n - 1)
  double most_growth;         // (1 + h)^(n - 1)
  double rounds_to_infinity;  // The overflow threshold. NaN if the format has no infinity.
};

// A rule with the constants of the format under test.
struct AppliedRule {
  RuleParams params;
  Precision precision;
  double abs_error_scale;  // 2^(-fraction bits / normal_divisor)
  TosaConstants tosa;
};

struct Maxima {
  double max_abs_error = 0;
  double max_rel_error = 0;
  double max_ulp_error = 0;
  double tolerance_used = 0;  // The largest error / allowed that is at most 1, among passes.
};

// Orders finite mismatches: by ratio, then by error.
struct Severity {
  double ratio;  // error / allowed; infinite if nothing is allowed.
  double error;
};

}  // namespace ulpcheck
