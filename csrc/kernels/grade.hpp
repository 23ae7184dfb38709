// Grades the results of a sweep: their errors in ULPs, and whether they are correctly rounded.
#pragma once

#include "kernels/floats.hpp"

namespace ulpcheck {
namespace {

// Unlike equal(), this tells the two zeros apart.
inline Mask have_one_sign(Doubles x, Doubles y) { return negate_by(negate_by(1.0, x), y) > 0.0; }

inline bool is_finite_pair(const Pairs& pairs, int lane) {
  return __builtin_isfinite(pairs.actual[lane] - pairs.expected[lane]);
}

// Gives the errors. Returns whether each pair is finite and of one sign, or with kTakesSpecials
// else the same infinity or two NaNs.
template <bool kTakesSpecials>
bool measure_ulps(const Precision precision, const Pairs pairs, int words, Grades& grades) {
  constexpr std::uint64_t kReciprocal = std::uint64_t{0x7fe} << 52;  // Less a power of two.
  Doubles most_ulps = -1.0, most_error = 0.0, total = 0.0;
  Bits signs{};
#pragma GCC unroll 4
  for (int lane = 0; lane < words * kWordLanes; lane += kLanes) {
    const Doubles actual = load(pairs.actual + lane), expected = load(pairs.expected + lane);
    const Doubles error = abs(actual - expected);
    const Doubles ulps = error * with_bits(kReciprocal - bits_of(ulp_at(precision, expected)));
    store(grades.ulps + lane, ulps);
    most_ulps = max(ulps, most_ulps);
    most_error = max(error, most_error);
    if constexpr (kTakesSpecials) {
      const Mask both_nan = is_nan(actual) & is_nan(expected);
      total = total + select(both_nan | equal(actual, expected), 0.0, error);
      signs |= bits_of(select(both_nan, expected, actual)) ^ bits_of(expected);
    } else {
      total = total + error;
      signs |= bits_of(actual) ^ bits_of(expected);
    }
  }
  grades.most_ulps = largest_lane(most_ulps);
  grades.most_error = largest_lane(most_error);
  return all(is_finite(total)) && is_zero(signs & kSignBit);
}

// The sizes of a block's references, if they all have one sign and one binade.
struct Span {
  double least = 0, most = 0;
};

// The same as measure_ulps<false> in fewer steps, as most blocks have one ULP throughout. It also
// finds the misrounded. It returns an empty span for any other block, and for one with a tie.
Span measure_in_one_binade(const Grading& grading, const Pairs pairs, int words, Grades& grades) {
  const double first = pairs.expected[0], sign = __builtin_copysign(1.0, first);
  const double low = largest_lane(binade(Doubles(first)));
  const auto is_inside = [&](double size) { return size >= low && size < 2 * low; };
  if (!is_inside(sign * pairs.expected[words * kWordLanes - 1])) return {};

  const double per_ulp = 1 / largest_lane(ulp_at(grading.precision, first));
  const double below_a_tie = 0.5 - grading.margin, above_a_tie = 0.5 + grading.margin;
  Doubles most_error = 0.0, lowest = first, highest = first;
  Mask is_clear = uniform(true);  // Of ties and of NaNs.
  grades.misrounded = lanes_where(words, [&](long lane) {
    const Doubles expected = load(pairs.expected + lane);
    const Doubles error = abs(load(pairs.actual + lane) - expected);
    const Doubles ulps = error * per_ulp;
    store(grades.ulps + lane, ulps);
    most_error = max(error, most_error);
    lowest = min(expected, lowest), highest = max(expected, highest);
    const Mask is_wrong = ulps > above_a_tie;
    is_clear = is_clear & (is_wrong | (ulps < below_a_tie));
    return is_wrong;
  });
  grades.most_error = largest_lane(most_error);
  grades.most_ulps = grades.most_error * per_ulp;
  const Span span{-largest_lane(-min(abs(lowest), abs(highest))),
                  largest_lane(max(abs(lowest), abs(highest)))};
  const bool has_one_sign = all(have_one_sign(lowest, highest)) && grades.most_error < low;
  return all(is_clear) && has_one_sign && is_inside(span.least) && is_inside(span.most) ? span
                                                                                        : Span{};
}

// The ULP changes at a power of two, and Ulp allows nothing at zero.
inline Mask is_at_an_edge(const Grading& grading, Doubles expected) {
  const Doubles inner = expected * (1 - grading.slack), outer = expected * (1 + grading.slack);
  return (binade(inner) < binade(outer)) | (abs(expected) <= kLeastReference);
}

// Away from a tie, a result is correctly rounded if and only if it is within half a ULP.
bool grade_plainly(const Grading& given, const Pairs& pairs, int words, Grades& grades) {
  const Grading grading = given;
  const bool seems_finite =
      is_finite_pair(pairs, 0) && is_finite_pair(pairs, words * kWordLanes - 1);
  const auto measure = seems_finite ? measure_ulps<false> : measure_ulps<true>;
  const Span span = measure_in_one_binade(grading, pairs, words, grades);
  if (span.most == 0 && !measure(grading.precision, pairs, words, grades)) return false;
  grades.least_reference = span.least;
  if (span.most == 0) grades.misrounded = {};
  grades.wrong_zeros = grades.unbounded = grades.special = grades.doubtful = {};
  if (grades.most_ulps < 0.5 - grading.margin) return true;

  Mask is_hard = uniform(grading.precision.saturates);
  if (span.most == 0) {
    grades.misrounded = lanes_where(words, [&](int lane) {
      const Doubles ulps = load(grades.ulps + lane);
      is_hard = is_hard | (abs(ulps - 0.5) <= grading.margin);
      return ulps > 0.5;
    });
  }
  if (!all(~(is_at_an_edge(grading, span.least) | is_at_an_edge(grading, span.most)))) {
    for_each_vector(words, [&](int lane) {
      const Mask is_wrong = load(grades.ulps + lane) > 0.5;
      is_hard = is_hard | (is_wrong & is_at_an_edge(grading, load(pairs.expected + lane)));
    });
  }
  return all(~is_hard);
}

// The value of the format that `expected` rounds to, as a cast would give it.
[[gnu::always_inline]] inline Doubles nearest_to(const Grading& grading, Doubles expected) {
  const Precision& format = grading.precision;
  if (format.epsilon == DBL_EPSILON) return expected;
  const Doubles size = min(2 * format.max, abs(expected));
  const Doubles shift = ulp_at(format, size) * 0x1p52;
  const Doubles rounded = max(grading.least, (size + shift) - shift);
  const Doubles top = select(expected < 0.0, format.max_below_zero, format.max);
  const Doubles beyond = format.saturates          ? top
                         : format.overflows_to_nan ? __builtin_nan("")
                                                   : kInfinity;
  const Doubles nearest = negate_by(select(rounded > top, beyond, rounded), expected);
  if (grading.least > 0) return nan_where(expected <= 0.0, nearest);
  return grading.has_signed_zero ? nearest : nearest + 0.0;
}

void grade(const Grading& given, const Pairs& pairs, int words, Grades& grades) {
  const Grading grading = given;
  const Precision& format = grading.precision;
  Doubles most_ulps = -1.0, most_error = 0.0;
  for (int word = 0; word < words; ++word) {
    std::uint64_t misrounded = 0, wrong_zeros = 0, unbounded = 0, special = 0, doubtful = 0;
    for (int i = 0; i < kWordLanes; i += kLanes) {
      const int lane = word * kWordLanes + i;
      const Doubles actual = load(pairs.actual + lane), expected = load(pairs.expected + lane);
      const Doubles size = abs(expected), nearest = nearest_to(grading, expected);
      const Mask finite = is_finite(actual) & is_finite(expected);
      const Doubles error = nan_where(~finite, abs(actual - expected));
      const Doubles ulps = error / ulp_at(format, size);
      store(grades.ulps + lane, ulps);
      store(grades.nearest + lane, nearest);
      most_ulps = max(ulps, most_ulps);
      most_error = max(error, most_error);

      const Mask is_nearest = equal(actual, nearest);
      const Mask has_nan = is_nan(actual) | uniform(format.saturates);
      const Mask is_right = is_nearest | (is_nan(nearest) & has_nan);
      const Mask alike = equal(actual, expected) | (is_nan(actual) & is_nan(expected));
      const Mask wrong_sign = uniform(grading.has_signed_zero) & ~have_one_sign(actual, nearest);
      misrounded |= lane_bits(~is_right) << i;
      wrong_zeros |= lane_bits(is_nearest & wrong_sign) << i;
      unbounded |= lane_bits(~is_right & ~finite) << i;
      special |= lane_bits(~alike & (~finite | equal(expected, 0.0))) << i;
      if (grading.slack == 0) continue;

      const Mask at_a_tie = (abs(ulps - 0.5) <= grading.margin) |
                            (abs(size - grading.overflow) <= grading.overflow * grading.slack);
      doubtful |= lane_bits(at_a_tie | (is_at_an_edge(grading, expected) & ~is_right)) << i;
    }
    grades.misrounded.words[word] = misrounded;
    grades.wrong_zeros.words[word] = wrong_zeros;
    grades.unbounded.words[word] = unbounded;
    grades.special.words[word] = special;
    grades.doubtful.words[word] = doubtful;
  }
  grades.most_ulps = largest_lane(most_ulps);
  grades.most_error = largest_lane(most_error);
  grades.least_reference = 0;
}

void move_references(const double* __restrict expected, int count, double slack,
                     double* __restrict moved) {
  const double floor = __builtin_copysign(kLeastReference, slack);
  for (int lane = 0; lane < count; ++lane) {
    moved[lane] = expected[lane] * (1 + slack) + __builtin_copysign(1.0, expected[lane]) * floor;
  }
}

int count_above(const double* values, double limit, int words) {
  Bits counts{};
#pragma GCC unroll 8
  for (int lane = 0; lane < words * kWordLanes; lane += kLanes) {
    counts -= Bits(load(values + lane).raw > limit);
  }
  std::uint64_t total = 0;
  for (int lane = 0; lane < kLanes; ++lane) total += counts[lane];
  return static_cast<int>(total);
}

void write_counting(std::uint32_t next, std::uint32_t step, int count, std::byte* codes) {
  for (int i = 0; i < count; ++i, next += step) __builtin_memcpy(codes + 4L * i, &next, 4);
}

bool widen_counting(std::uint32_t first, std::uint32_t step, int words, const std::byte* codes,
                    double* values) {
  UnsignedWords next{}, changed{};
  for (int lane = 0; lane < kFloatLanes; ++lane) next[lane] = first + lane * step;
#pragma GCC unroll 2
  for (long lane = 0; lane < words * kWordLanes; lane += kFloatLanes) {
    changed |= load_as<UnsignedWords>(codes + 4 * lane) ^ next;
    next += kFloatLanes * step;
    store(values + lane, simd::load_float32(codes + 4 * lane));
    store(values + lane + kLanes, simd::load_float32(codes + 4 * (lane + kLanes)));
  }
  return is_zero(Bits(changed));
}

}  // namespace
}  // namespace ulpcheck
