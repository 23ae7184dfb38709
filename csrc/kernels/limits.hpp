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
  bool takes_smaller;  // For integers: so is an error that is at most both `most` and |e|.
  std::uint64_t sign;  // The sign bit, if there is one.
  std::uint64_t most, first;
  std::uint64_t most_anywhere = 0;  // For integers: an error that is found at any reference.
  std::uint64_t last, last_equal;   // Only floats have these.
};

// For two sides of one integer type. An error changes only the counts if `ordinary` finds it. It
// then passes up to `passing`, and fails above `allowed`.
struct IntegerFailureLimits {
  CodeLimits ordinary;
  std::uint64_t passing, allowed;
};

// For two sides of one 8-bit float. Its codes are put in order of value, mirrored if e is negative.
// For each eight magnitudes of e, a window has `count` codes, of which the first is `below` under
// e.
struct ByteWindows {
  std::uint8_t below[16], count[16];
};

// A window that moves with e suits errors of a few steps. Where errors are large, or reach zero,
// one that is fixed for the eight magnitudes holds more. Its first code is `below` under +0.
struct ByteReach {
  ByteWindows moving, fixed;
};

// Finds the codes within `near`, and equal codes with a magnitude up to `last_equal`.
struct ByteLimits {
  ByteReach near;
  std::uint8_t last_equal;
};

// A code fails outside `may_pass`. Within `ordinary`, that changes only the counts.
struct ByteFailureLimits {
  ByteLimits passes;
  ByteWindows may_pass;
  ByteReach ordinary;
};

// Magnitudes, as codes. Above `largest` a value of `actual` is not finite, and above `infinity` it
// is NaN.
struct NanLimits {
  int actual_bytes, expected_bytes;
  std::int64_t largest, infinity, most_expected;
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
  double slope, intercept;
};

// With b as the binade of e, the screen settles an error, times a scale, up to the least of
// `absolute`, least_factor * b for the other maxima, and a term that depends on its form.
// A is the allowance: max(slope * b, intercept) under Ulp, and otherwise slope * |e| + intercept.
struct ScreenLimits {
  enum class Form {
    kCloseAlone,   // A, with no term for the maxima.
    kMaximaAlone,  // None: the other terms imply the rule.
    kClose,        // A.
    kUlp,          // A.
    kBesideNans,   // As kClose. It also fails a NaN where b is below `fails_nans_below`.

    // These count failures. A settled error passes up to A, and fails from kUnsureSteps above it.
    kFailingConstant,  // None.
    kFailingClose,     // The line `ordinary` in |e|.
    kFailingRelative,  // The same, but A where b is below `least_failing`. Only in float64.
    kFailingUlp        // The line `ordinary` in A, but A where b is below `least_failing`.
  };

  // Each costs a few instructions, and settles more lanes of some data. The dearest come first.
  enum Refinement : unsigned {
    kExactErrors = 1,  // A difference that is exact gets the plain `scale`, so it can tie.
    kZeroResults = 2,  // An actual of zero can tie with a relative error of one.
    kFineMaxima = 4,   // The maxima are min(relative * |e|, max(ulps.slope * b, ulps.intercept)).
    kTiesWithBar = 8,  // An error up to min(tied.slope * b, tied.intercept) is ordinary too.
    kInfinities = 16,  // Equal values pass, although their difference may be NaN.
    kZeroReferences = 32  // A zero reference has its own limit and allowance.
  };
  static constexpr int kUnsureSteps = 64;  // In the top 32 bits of a lane.

  // A modulus in float32 is off by at most three roundings, which these factors outweigh. With the
  // lowering of the allowance, they move the ratio of the two by less than 40 of the unsure steps.
  // That lowering, by 16 roundings, also outweighs the 13 of an allowance from a raised modulus.
  static constexpr float kModulusRaised = 1 + 0x1p-21f, kModulusLowered = 1 - 0x1p-22f;

  Form form;
  unsigned refinements;  // Those that are valid.
  bool watches_maxima;
  double scale, coarse_scale, fine_scale;  // The last two round errors up, where that is needed.
  double absolute, least_factor, relative;
  double least_failing, fails_nans_below;
  struct AtZero {
    double allowed, limit;
  } at_zero[2];  // For errors times coarse_scale, and times fine_scale.
  struct {
    float absolute, least_factor, slope, intercept;
  } unscaled;  // Those, and the line `allowed`, over coarse_scale.
  Line ulps, allowed, ordinary, tied;

  // For complex numbers: the maximum in ULPs, which applies to each part, and the scale for that.
  Line of_parts;
  double part_scale;
};

// For a narrow float against float64. With e rounded to float32, an error passes if it is below the
// limit of the form.
struct Float32Limits {
  enum class Form {
    kAbsError,     // (factor * bound - kRounding) * max(|e|, floor).
    kUlp,          // (factor - kRounding) * max(2^ilog2(e), floor), for a non-zero e.
    kUlpAndMaxima  // That, and also `absolute` and relative * |e|, each less kRounding * |e|.
  };
  static constexpr float kRounding = 0x1p-22f;
  Form form;
  float factor;
  float floor;
  float absolute = 0, relative = 0;
  float exempt = 0;  // A value that needs no relative limit, or NaN.
};

}  // namespace ulpcheck
