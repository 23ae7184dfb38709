// The boundary between the core and the vector code, which is compiled once per instruction set.
//
// Only plain data crosses it. An inline function used on both sides could be linked from its
// AVX-512 copy, and would then crash an older CPU.
#pragma once

#include <cstddef>
#include <cstdint>

#include "model/format.hpp"
#include "model/parameters.hpp"

namespace ulpcheck {

// Kernels work on whole words of 64 lanes. A "plane" is one double for each lane of a block.
constexpr int kWordLanes = 64;
constexpr int kBlockWords = 8;
constexpr int kBlockLanes = kBlockWords * kWordLanes;

// A set of lanes. Kernels leave the words that they do not reach empty.
struct LaneSet {
  std::uint64_t words[kBlockWords];
};

// The real numbers of a block, or one part of its complex numbers.
struct Pairs {
  const double* actual;
  const double* expected;
  // Set together, where subtracting the two planes would not give the error.
  const double* difference = nullptr;  // Rounded to nearest: for reports.
  const double* outward = nullptr;     // Rounded away from zero: for verdicts.
};

// The formats that the fast paths read as they are stored.
enum class Encoding { kFloat64, kFloat32, kBfloat16, kFloat16, kFloat8 };

// Turns a float8 code, in the high byte of 16 bits, into a float16 that is `scale` times too small.
struct Float8 {
  int shift;
  std::int16_t kept;      // The bits to keep after the shift.
  std::int16_t last;      // The largest magnitude that converts correctly.
  std::int16_t lone_nan;  // The NaN at -0 of the fnuz formats, or else 1, which matches no code.
  float scale;
};

struct Side {
  const std::byte* codes;
  Encoding encoding = Encoding::kFloat64;
  Float8 float8 = {};
};

// A block as the prefilters read it. `expected` is float64, except that rules other than TOSA's
// also take float32 or the encoding of `actual`.
struct Codes {
  Side actual;
  Side expected;
};

// An error surely passes and raises no maximum (engine/fast_paths/limits.cpp) if it is at most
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
// It changes only the counts if it is within `maxima` and max(u * ordinary_up_to, ordinary_error).
struct FailureLimits {
  SafeLimits maxima;
  double fails_beyond;
  double margin;
  double ordinary_up_to;
  double ordinary_error;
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

// Two codes of 8 or 16 bits pass if the reference's magnitude, as a code, is at most `last`, and
// they are equal, or they differ by one and that magnitude is at least `first`.
struct Neighbours {
  int bytes;
  int first;
  int last;
};

// A normal number times this is smaller, even after one more rounding.
constexpr double kJustBelowOne = 1 - 0x1p-51;

struct BlockVerdicts {
  alignas(64) double error[kBlockLanes];
  alignas(64) double allowed[kBlockLanes];
  LaneSet passed;
  LaneSet passed_if_flushing;  // What `passed` would be under Underflow::kFlush.
  LaneSet unproven;            // Passes far from the reference, under a vacuous bound.
};

struct ErrorSums {
  double plain;
  double squared;
};

// Clips each error, in standard deviations, so that a few outliers cannot decide the scatter test.
constexpr double kLargestScatter = 8;

struct Sizes {
  double actual, expected, difference;
};

struct ShiftedSums {
  double actual, expected, actual_squared, expected_squared, products, difference_squared;
};

struct NonFinite {
  LaneSet lanes;  // With a NaN or an infinity on either side.
  LaneSet nan;    // With a NaN on either side.
};

struct Kernels {
  const char* isa;

  // Converts codes to doubles. Returns false if there is a code with stray bits, or an integer
  // beyond 2^50, whose differences a double may not hold.
  bool (*decode)(const Format&, const std::byte* codes, int words, double* values);
  void (*split_complex)(const double* interleaved, int words, double* real, double* imaginary);
  // Whether two runs of 64-byte lines are equal.
  bool (*equal_lines)(const std::byte*, const std::byte*, int lines);

  // Whether two runs of 64-byte lines surely pass.
  bool (*are_neighbours)(const Neighbours&, const std::byte* actual, const std::byte* expected,
                         int lines);
  // True if all 512 lanes surely pass, judged in float32.
  bool (*prefilter_f32_verdict)(const Float32VerdictLimits&, const Codes&, const double* bounds);
  bool (*prefilter_f32)(const Float32Limits&, const Codes&);

  int (*count)(const LaneSet&);
  LaneSet (*nonzero_bytes)(const std::byte*, int words);
  LaneSet (*in_range)(const double* values, double low, double high, int words);

  // The lanes that surely pass and surely set no new maximum. It may miss some that do both.
  LaneSet (*prefilter_f64)(const AppliedRule&, const SafeLimits&, const Codes&,
                           const double* bounds, int words);

  // True if all 512 lanes surely pass and raise no maximum. The sums are then sum_dot_errors'.
  bool (*prefilter_dot_product)(const AppliedRule&, const SafeLimits&, const Codes&,
                                const double* bounds, ErrorSums&);

  // The lanes that surely fail, and change nothing else in a report. Not for the formulas of TOSA.
  LaneSet (*find_sure_failures)(const AppliedRule&, const FailureLimits&, const Codes&,
                                const double* bounds, int words);

  // Sums the scaled errors of a dot product's passing lanes, in the same order on every CPU.
  ErrorSums (*sum_dot_errors)(const AppliedRule&, const Pairs&, const double* bounds,
                              const LaneSet& selected, int words);

  // Sums the squares of the errors beyond half a ULP, each in units of its standard deviation.
  double (*sum_scatter)(const Precision&, const Pairs&, const double* deviations,
                        const LaneSet& finite, int words);
  Sizes (*largest_sizes)(const Pairs&, const LaneSet& finite, int words);
  // Sums the values times their scales, less the scaled values of the lane `pivot`.
  ShiftedSums (*sum_shifted)(const Pairs&, const Sizes& scales, int pivot, const LaneSet& finite,
                             int words);

  void (*judge)(const AppliedRule&, const Pairs&, const double* bounds, int words, BlockVerdicts&);

  // The largest errors among the finite pairs in `selected`.
  Maxima (*measure)(const Precision&, const Pairs&, const LaneSet& selected, int words);
  NonFinite (*find_non_finite)(const Pairs&, int words);
  void (*moduli)(const Pairs& real, const Pairs& imaginary, int words, double* of_expected,
                 double* of_difference);
  void (*wrapped_distances)(const Pairs&, double period, int words, double* distances);

  double (*tolerance_used)(const BlockVerdicts&, const LaneSet& selected, int words);

  // The lanes more severe than `bar`, and with `or_equal` those as severe.
  LaneSet (*more_severe)(const BlockVerdicts&, Severity bar, bool or_equal, int words);
  // The lanes that miss by more in `x` than in `y`.
  LaneSet (*misses_by_more)(const BlockVerdicts& x, const BlockVerdicts& y, int words);
  void (*copy_lanes)(const BlockVerdicts& from, const LaneSet&, int words, BlockVerdicts& to);
};

extern const Kernels baseline_kernels, avx2_kernels, avx512_kernels;

}  // namespace ulpcheck
