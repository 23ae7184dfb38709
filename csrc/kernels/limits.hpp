// The thresholds with which the fast paths settle a lane. engine/fast_paths computes and proves
// them. `e` is the reference.
#pragma once

#include <cstdint>

namespace ulpcheck {

// A normal number times this is smaller, even after one more rounding.
constexpr double kJustBelowOne = 1 - 0x1p-51;

// For two sides of one type. Finds the lanes whose codes are at most `most` apart, and whose
// reference has a magnitude, as a code, from `first` to `last`. It also finds equal codes with a
// magnitude up to `last_equal`.
struct CodeLimits {
  int bytes;
  bool is_float;
  bool takes_zero;     // For integers: a zero reference is found, although it is below `first`.
  std::uint64_t sign;  // The sign bit, if there is one.
  std::uint64_t most, first;
  std::uint64_t last, last_equal;  // Only floats have these.
};

// For two sides of one integer type. An error changes only the counts if `ordinary` finds it, or if
// `takes_smaller` and it is at most both `ordinary.most` and |e|. It then passes up to `passing`,
// and fails above `allowed`.
struct IntegerFailureLimits {
  CodeLimits ordinary;
  bool takes_smaller;
  std::uint64_t passing, allowed;
};

// For two sides of one 8-bit float. Its codes are put in order of value, mirrored if e is negative.
// For each eight magnitudes of e, it finds `count` codes, of which the first is `below` under e.
// It also finds equal codes with a magnitude up to `last_equal`.
struct ByteLimits {
  std::uint8_t below[16], count[16];
  std::uint8_t last_equal;
};

// An error surely passes and raises no maximum if it is at most
//   min(absolute, relative * |e|, max(per_binade * 2^ilog2(e), floor), share * allowance).
struct SafeLimits {
  double absolute;
  double relative;
  double per_binade;
  double floor;
  double share;
};

// With u as the ULP for Ulp and the allowance for other rules, an error surely fails if it exceeds
//   u * fails_beyond + |e| * 2^-50 + margin,   or just u for Close and Within.
// It changes only the counts if it is within `maxima`, and within
//   max(u * ordinary_up_to, min(u * tied_up_to, tied_error)),   where 0 * infinity is infinity.
struct FailureLimits {
  SafeLimits passes;  // Those of the prefilter. For Close and Within they equal `maxima`.
  SafeLimits maxima;
  double fails_beyond, margin;
  double ordinary_up_to, tied_up_to, tied_error;
};

struct Line {
  float slope, intercept;
};

// In float32, with s as the size of the reference, which is |e| or its binade, an error is
//   quiet, so that it raises no maximum,   up to min(absolute, per_binade * 2^ilog2(e));
//   a sure pass, if quiet,                 up to max(0, passing(s));
//   a failure that is only counted,        above failing(s), if quiet and up to ordinary(s).
struct CoarseLimits {
  enum class Terms { kQuiet, kPassing, kFailures };  // With kQuiet, every quiet error passes.
  Terms terms;
  float absolute, per_binade;
  std::int32_t size_bits;  // The bits of e that make s.
  Line passing, failing, ordinary;
};

// An error surely passes and raises no maximum if, in float32, it is below the `terms`:
//   kSafeLimits   min(absolute, relative * |e|, max(per_binade * 2^ilog2(e), floor))
//   kAllowance    rtol * |e| + atol
struct Float32Limits {
  enum class Terms { kSafeLimits, kAllowance, kBoth };
  static constexpr float kRounding = 0x1.01p-24f;  // Bounds float32's relative rounding error.
  Terms terms;
  float absolute, relative, per_binade, floor;
  float rtol, atol;
  float exempt;  // A value under test to which `relative` does not apply: zero, or NaN for none.
  std::int32_t exempts_zero_reference;  // 1 or 0. Taken off the bits of |e|, 1 turns zero to NaN.
};

// FailureLimits in float32, as lines in the size s of the reference: |e| for Close, and its binade
// for Ulp. An error surely fails above failing(max(s, least_size)), plus a margin if the value is
// zero. It changes only the counts below `maxima` and max(below(s), min(tied(s), tied_error)).
// It passes if it is below `maxima` and at most passing(s).
struct Float32FailureLimits {
  Float32Limits maxima;
  bool in_ulps;  // Otherwise least_size, margin_for_zero and `tied` have no effect.
  float least_size, margin_for_zero;
  Line passing, failing, below, tied;
  float tied_error;
};

// For a verdict alone, on a narrow float against float64. With e rounded to float32, an error
// passes if it is below
//   (factor - kRounding) * max(2^ilog2(e), floor)      for a non-zero e, if `in_ulps`;
//   (factor * bound - kRounding) * max(|e|, floor)     otherwise.
struct Float32VerdictLimits {
  static constexpr float kRounding = 0x1p-22f;
  bool in_ulps;
  float factor;
  float floor;
};

// With m as the larger part of e, a complex error passes Close if its square is below
//   rtol_squared * |e|^2 + cross * m + atol_squared.
// The other fields are those of SafeLimits. The ULP terms apply to each part.
struct ComplexLimits {
  static constexpr double kUnderflow = 0x1p-800;  // Added to the squared error.
  bool measures;                                  // Whether any maximum is wanted.
  double rtol_squared, cross, atol_squared;
  double absolute_squared, relative_squared, per_binade, floor;
};

}  // namespace ulpcheck
