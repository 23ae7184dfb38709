// The boundary between the core and the vector code, which is compiled once per instruction set.
//
// Only plain data crosses it. An inline function used on both sides could be linked from its
// AVX-512 copy, and would then crash an older CPU.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/limits.hpp"
#include "model/format.hpp"
#include "model/parameters.hpp"

namespace ulpcheck {

// Kernels work on whole words of 64 lanes. A "plane" is one double for each lane of a block.
constexpr int kWordLanes = 64;
constexpr int kBlockWords = 16;
constexpr int kBlockLanes = kBlockWords * kWordLanes;

// A set of lanes. Kernels leave the words that they do not reach empty.
struct LaneSet {
  std::uint64_t words[kBlockWords];
};

// The lanes that surely pass, and those that surely fail. None changes a report but for its counts.
struct Sorted {
  LaneSet passes, failures;

  // Set by a kernel that has put every lane of its words in one of the sets. Reading sets that were
  // only just written would stall the CPU.
  bool is_complete = false;
  int failure_count = 0;  // Only with is_complete.
};

// The real numbers of a block, or one part of its complex numbers.
struct Pairs {
  const double* actual;
  const double* expected;
  // Set together, where subtracting the two planes would not give the error.
  const double* difference = nullptr;  // Rounded to nearest: for reports.
  const double* outward = nullptr;     // Rounded away from zero: for verdicts.
};

// The formats that the fast paths read as they are stored. Not all read the integers.
enum class Encoding {
  kFloat64,
  kFloat32,
  kBfloat16,
  kFloat16,
  kFloat8,
  kInt8,
  kUint8,
  kInt16,
  kInt32
};

// Turns a float8 code, as a signed integer, into a float16 that is `scale` times too small.
struct Float8 {
  std::int16_t raise;     // The power of two that moves its fraction into place.
  std::int16_t kept;      // The bits to keep after that.
  std::int16_t last;      // The largest magnitude that converts correctly.
  std::int16_t lone_nan;  // The NaN at -0 of the fnuz formats, or else 256, which matches no code.
  float scale;
  const float* values;  // What all that gives for each code, for CPUs that have no float16.
};

constexpr int kStepLanes = 32;  // A cache line of 16-bit codes.

// How far each step of a block's codes begins from the one before. It lets the kernels read rows
// that lie apart, with no copy. A row must have whole steps, and a multiple of 64 bytes.
struct StepMoves {
  std::ptrdiff_t bytes[2 * kBlockLanes / kStepLanes];  // A complex number has two codes.
};

struct Side {
  const std::byte* codes;
  std::ptrdiff_t ahead = 0;  // How many bytes ahead of each load to prefetch.
  Encoding encoding = Encoding::kFloat64;
  Float8 float8 = {};
  const std::ptrdiff_t* moves = nullptr;  // Of StepMoves. Null if the codes lie end to end.
};

// A block as the fast paths read it. The screen takes one encoding twice, or a float reference
// whose lanes hold `actual`. The sums take one encoding twice, and of floats also float32 on
// either side or a float64 reference. The float64 prefilters take a float64
// reference, and for rules other than TOSA's also float32 or the encoding of `actual`.
struct Codes {
  Side actual;
  Side expected;
};

// What a screen compares. All but the first are of complex numbers, and the last only of complex64.
enum class Screened { kReal, kParts, kModuli, kRoughModuli };

// Takes some of ScreenLimits::refinements.
using Screen = Sorted (*)(const ScreenLimits&, unsigned refinements, const Codes&, int words);

// Whether a screen passes every lane.
using BlockScreen = bool (*)(const ScreenLimits&, const Codes&, int words);

struct Counts {
  int left, failures;
};

struct BlockVerdicts {
  alignas(64) double error[kBlockLanes];
  alignas(64) double allowed[kBlockLanes];
  LaneSet passed;
  LaneSet passed_if_flushing;  // What `passed` would be under Underflow::kFlush.
  LaneSet unproven;            // Far from the reference, yet within a vacuous TOSA bound.
  bool is_surely_finite;       // Whether the pairs that were judged are known all to be finite.
};

// The errors behind Maxima, in the order of its fields. Zero or NaN for a lane that does not count.
struct ErrorPlanes {
  alignas(64) double of_kind[3][kBlockLanes];
};

struct ErrorSums {
  double plain;
  double squared;
};

// Clips each error, in standard deviations, so that a few outliers cannot decide the scatter test.
constexpr double kLargestScatter = 8;

// Moves a finite value v by a uniform share of the sum of these reaches:
//   half a ULP, unless v needs no rounding;
//   |v| * (relative + per_binade * |ilog2(v)|);
//   absolute, times the element's scale if there is one.
struct Noise {
  std::uint64_t key;
  int dropped_bits;  // How many of float64's fraction bits the format lacks.
  double epsilon, min_ulp;
  double lost_below;  // A smaller value may underflow to zero.
  double relative, per_binade, absolute;
  bool spares_whole_numbers;  // From `absolute`. Positions and counts add exactly in any order.
};

struct NoisyRun {
  const double *noisy, *exact;
  double* squares;  // The sum of each element's squared errors, which the run adds to.
  double* last;     // Its error in the run before, over its RMS up to then. The run replaces it.
  double number;    // Of this run, from 1.
};

struct Sizes {
  double actual, expected, difference;
};

// The sums of neighbouring rows, in an array for each kind. d is actual - e.
struct RowColumns {
  enum Sum { kCount, kE, kD, kEE, kDD, kDE, kLargestD, kSums };
  static constexpr int kStep = 8;  // The kernels take a multiple of this many elements.
  double* of[kSums];
};

struct ShiftedSums {
  double actual, expected, actual_squared, expected_squared, products, difference_squared;
};

// Running totals of e, d = actual - e, and their products.
struct SumColumns {
  enum Sum { kEE, kDD, kDE, kE, kD };  // A norm needs two, a cosine three, and a correlation all.
  static constexpr int kSums = kD + 1, kColumns = 8;
  double totals[kSums][kColumns];
  double largest_squares[kColumns];  // At least the largest e * e.
  bool has_difference;  // Whether any d had a bit set, which d * d may have lost by underflow.
};

// Adds real numbers as add_raw_sums does, but leaves SumColumns::has_difference alone. It tells
// whether it added nothing, or lanes of which some are in doubt, or only sure passes.
struct Summed {
  enum Outcome { kNothing, kDoubts, kPasses } outcome;
  int nans = 0;  // NaNs of `actual` that it left out, if it is a loop beside NaNs. They fail.
};
using SummingScreen = Summed (*)(const ScreenLimits&, const Codes&, int words, SumColumns&);

struct NonFinite {
  LaneSet lanes;  // With a NaN or an infinity on either side.
  LaneSet nan;    // With a NaN on either side.
};

struct HistogramInput {
  Precision precision;
  Pairs real, imaginary;  // The second is null for real numbers.
  const double* sizes;    // The references, or their moduli.
  LaneSet selected, finite;
  Codes codes;  // To prefetch from.
  int actual_bytes, expected_bytes;
};

// Where each lane counts in an ErrorHistogram.
struct HistogramPlaces {
  static constexpr int kUlpBins = 1 << 14, kSizeBins = 640, kLeastExponent = -170;
  struct Levels {
    std::int16_t error, share;  // As the map holds them: zero if it is not selected.
  };
  struct Bins {
    std::uint16_t ulps, error, size, unused;  // Valid for finite pairs.
  };

  alignas(64) Levels levels[kBlockLanes];

  // Real numbers are counted in KeyCounters, but for those whose counters do not take them.
  struct Missed {
    std::uint64_t key;
    int counter;
  };
  int misses;
  Missed missed[kBlockLanes];

  // Complex numbers, and blocks with a subnormal double, are given their bins instead.
  bool has_bins;
  Bins bins[kBlockLanes];
};

// A key holds the leading bits of the doubles that decide a real number's bins, and of its
// allowance. From the top: 3 zeros, 12 of the reference, 1 for a failure, 2 zeros, 14 of the error,
// and 32. Each counter takes a range of keys, which differ only in the allowance.
struct KeyCounters {
  static constexpr int kErrorBits = 14, kCount = 1 << 15;
  static constexpr std::uint32_t kSkipped =
      ~0u >> 2;  // The top half for a lane that does not count.

  // A key is in the range if it is not negative less either field. That is one vector subtraction.
  struct alignas(16) Range {
    static constexpr std::uint64_t kPastMost = (std::uint64_t{1} << 63) + 1;
    std::uint64_t least = INT64_MAX, end = 0;  // The second is the most, plus kPastMost.
  };
  Range ranges[kCount];
  std::uint32_t counts[kCount] = {};
};

// The absolute error that a sweep's reference may have, where it underflows in float64.
constexpr double kLeastReference = 0x1p-1000;

// How a sweep grades results of one format.
struct Grading {
  Precision precision;
  double least;     // The least value of a format that has no zero. Otherwise 0.
  double overflow;  // Midway from the largest value to the next that the format would have.
  double slack;     // The relative error that a reference may have.
  double margin;    // More than that is in ULPs.
  bool has_signed_zero;
};

struct Grades {
  alignas(64) double ulps[kBlockLanes];     // NaN unless both values are finite.
  alignas(64) double nearest[kBlockLanes];  // The reference, correctly rounded.
  double most_ulps, most_error;             // Among finite pairs. The first is -1 if there is none.
  // If the references share a sign and a binade, and each error is smaller, their least size. Else
  // 0.
  double least_reference;
  LaneSet misrounded;
  LaneSet wrong_zeros;  // Right but for their sign.
  LaneSet unbounded;    // Misrounded, with a NaN or an infinity on either side.
  LaneSet special;      // Unlike their reference, with one of those or a zero reference.
  LaneSet doubtful;     // The slack could change their rounding or their ULP.
};

struct Skimming {
  double margin;          // In ULPs. No error may be so near a tie, or the limit.
  int half_ulps_allowed;  // The limit, from 1 to 14. Zero for none.
};

constexpr int kSkimmedSteps = 5, kSkimmedHalfUlps[kSkimmedSteps] = {1, 2, 4, 6, 8};

struct Skimmed {
  double most_ulps, most_error;
  int beyond[kSkimmedSteps];  // How many errors exceed each of kSkimmedHalfUlps.
  LaneSet failed;             // Set only if most_ulps is beyond the limit.
};

// Column c is contiguous at in + c * stride, and row r is to be so at out + r * pitch. Rows after
// the last may be written, up to 16 bytes of a column. What is to be read next begins at in + next.
struct Transposition {
  const std::byte* in;
  std::int64_t stride, next;
  int rows, columns;
  std::byte* out;
  std::int64_t pitch;
};

struct Kernels {
  const char* isa;
  int vector_bytes;

  void (*transpose)(const Transposition&, int element_bytes);
  // Lays rows of so many bytes end to end, and prefetches `ahead` of each.
  void (*gather_rows)(const std::byte* origin, const std::int64_t* offsets, int rows, int bytes,
                      std::ptrdiff_t ahead, std::byte* out);

  // Converts codes to doubles. Returns false if there is a code with stray bits, or an integer
  // beyond 2^50, whose differences a double may not hold.
  bool (*decode)(const Format&, const std::byte* codes, int words, double* values);
  void (*split_complex)(const double* interleaved, int words, double* real, double* imaginary);
  // Whether two runs of 64-byte lines are equal.
  bool (*equal_lines)(const Codes&, int code_bytes, int lines);

  // Writes integers or booleans as integers of so many bytes, which must hold them.
  void (*widen_integers)(const Format&, int bytes, const Side&, int words, std::byte* out);
  LaneSet (*find_by_distance)(const CodeLimits&, const Codes&, int words);
  // True only if find_by_distance would find every code in two runs of 64-byte lines.
  bool (*all_by_distance)(const CodeLimits&, const Codes&, int lines);
  Sorted (*sort_by_distance)(const IntegerFailureLimits&, const Codes&, int words);
  // How many lanes sort_by_distance fails, if it passes all the others. Otherwise -1.
  int (*count_by_distance)(const IntegerFailureLimits&, const Codes&, int words);
  // Only if `is_wide` do these take the fixed windows too.
  LaneSet (*find_by_table)(const ByteLimits&, bool is_wide, const Codes&, int words);
  Sorted (*sort_by_table)(const ByteFailureLimits&, bool is_wide, const Codes&, int words);
  // The lanes whose code, without its top bit, exceeds `limit`.
  LaneSet (*find_codes_above)(const Side&, int bytes, std::int64_t limit, int words);

  // Finds the NaNs of `actual`. Returns false if it has an infinity, or a reference is too large.
  bool (*find_lone_nans)(const NanLimits&, const Codes&, int words, LaneSet& nans);

  Screen (*screen_for)(const Codes&, Screened);
  // Each is null if there is none for these types, this form and these refinements. The form
  // kBesideNans is not among them: `beside_nans` adds its test to another.
  BlockScreen (*block_screen_for)(const Codes&, ScreenLimits::Form, unsigned refinements);
  SummingScreen (*summing_screen_for)(const Codes&, ScreenLimits::Form, unsigned refinements,
                                      SumColumns::Sum last, bool beside_nans);

  // The lanes that surely pass, in float32 against a rounded reference.
  Sorted (*prefilter_f32)(const Float32Limits&, const Codes&, const double* bounds, int words);

  int (*count)(const LaneSet&);
  int (*remove)(const LaneSet&, LaneSet& from);     // Returns how many lanes are left.
  Counts (*remove_sorted)(Sorted&, LaneSet& from);  // It narrows the failures to those removed.
  // Lists the lanes in order, and returns their number. It may write one entry past the last.
  int (*list_lanes)(const LaneSet&, int* lanes);
  LaneSet (*nonzero_bytes)(const std::byte*, int words);
  LaneSet (*in_range)(const double* values, double low, double high, int words);

  // The lanes that surely pass and surely set no new maximum. It may miss some that do both.
  Sorted (*prefilter_f64)(const AppliedRule&, const SafeLimits&, const Codes&, const double* bounds,
                          int words);

  // True if all the lanes of a block surely pass and raise no maximum. The sums are then
  // sum_dot_errors'.
  bool (*prefilter_dot_product)(const AppliedRule&, const SafeLimits&, const Codes&,
                                const double* bounds, ErrorSums&);

  // As prefilter_f64, with the sure failures too. Not for the formulas of TOSA.
  Sorted (*sort_f64)(const AppliedRule&, const FailureLimits&, const Codes&, const double* bounds,
                     int words);

  // Sums the scaled errors of a dot product's passing lanes, in the same order on every CPU.
  ErrorSums (*sum_dot_errors)(const AppliedRule&, const Pairs&, const double* bounds,
                              const LaneSet& selected, int words);

  // Sums the squares of the errors beyond half a ULP, each in units of its standard deviation.
  // For GroupSums it writes each to `terms`, as a multiple of 2^-16 so that they add exactly in any
  // order, and to `weights` a 1 for each element that can err.
  double (*sum_scatter)(const Precision&, const Pairs&, const double* deviations,
                        const LaneSet& finite, int words, double* terms, double* weights);
  // Adds the lanes with a bit in these words, or all if null. Adds nothing and returns false if a
  // sum is huge or not finite. It may leave out the sums after `last`.
  bool (*add_raw_sums)(const Codes&, const std::uint64_t* lanes, SumColumns::Sum last, int words,
                       SumColumns&);
  // These add finite pairs: all to the first row, or each to a row of its own.
  void (*add_along_row)(const double* actual, const double* expected, int count, const RowColumns&);
  void (*add_across_rows)(const double* actual, const double* expected, int count,
                          const RowColumns&);
  Sizes (*largest_sizes)(const Pairs&, const LaneSet& finite, int words);
  // Sums the values times their scales, less the scaled values of the lane `pivot`.
  ShiftedSums (*sum_shifted)(const Pairs&, const Sizes& scales, int pivot, const LaneSet& finite,
                             int words);

  void (*judge)(const AppliedRule&, const Pairs&, const double* bounds, int words, BlockVerdicts&);

  // The largest errors among the finite pairs in `selected`.
  Maxima (*measure)(const Precision&, const Pairs&, const LaneSet& selected, int words,
                    ErrorPlanes&);
  NonFinite (*find_non_finite)(const Pairs&, int words);
  void (*moduli)(const Pairs& real, const Pairs& imaginary, int words, double* of_expected,
                 double* of_difference);
  void (*wrapped_distances)(const Pairs&, double period, int words, double* distances);

  double (*tolerance_used)(const BlockVerdicts&, const LaneSet& selected, int words);

  void (*place_in_histogram)(const HistogramInput&, const BlockVerdicts&, int words, KeyCounters&,
                             HistogramPlaces&);

  // The lanes more severe than `bar`, and with `or_equal` those as severe.
  LaneSet (*more_severe)(const BlockVerdicts&, Severity bar, bool or_equal, int words);
  // The lanes that miss by more in `x` than in `y`.
  LaneSet (*misses_by_more)(const BlockVerdicts& x, const BlockVerdicts& y, int words);
  void (*copy_lanes)(const BlockVerdicts& from, const LaneSet&, int words, BlockVerdicts& to);

  void (*perturb)(const Noise&, double* values, const double* scales, int words);
  // Unless NoisyRun::last is null, it writes the product of each scaled error and the last, and a
  // weight of 1 where the element varies.
  void (*add_run)(const NoisyRun&, int words, double* products, double* weights);

  void (*grade)(const Grading&, const Pairs&, int words, Grades&);
  // A faster grade() for results that are values of a format narrower than float64. It leaves out
  // Grades::nearest, and returns false if a lane may belong in any set but the misrounded.
  bool (*grade_plainly)(const Grading&, const Pairs&, int words, Grades&);
  // Faster still, for a whole block of float32 whose references are normal and have one sign and
  // binade, and whose errors are below 7.5 ULPs. It returns false for any other.
  bool (*skim)(const Skimming&, const std::byte* codes, const double* references, Skimmed&);
  int (*count_above)(const double* values, double limit, int words);
  // Moves references away from zero by their slack, or toward it if that is negative.
  void (*move_references)(const double* expected, int count, double slack, double* moved);
  void (*write_counting)(std::uint32_t first, std::uint32_t step, int count, std::byte* codes);
  // Widens float32 codes, and returns whether they are what write_counting would write.
  bool (*widen_counting)(std::uint32_t first, std::uint32_t step, int words, const std::byte* codes,
                         double* values);
};

extern const Kernels baseline_kernels, avx2_kernels, avx512_kernels;

}  // namespace ulpcheck
