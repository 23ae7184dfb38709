#include "sweep/graded_block.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "engine/applied_rule.hpp"

namespace ulpcheck::sweep {
namespace {

Grading grading_for(const Format& format, double slack) {
  const bool has_sign = format.fields == Fields::kSignExponentFraction;
  return {.precision = make_precision(format, *find_format("float64")),
          .least = format.fields == Fields::kExponentOnly ? ulp(format, 0) : 0,
          .overflow = format.max + ulp(format, format.max) / 2,
          .slack = slack,
          .margin = std::ldexp(slack, format.fraction_bits + 2) + 0x1p-30,
          .has_signed_zero = has_sign && format.specials != Specials::kNanAtNegativeZero};
}

}  // namespace

GradedBlock::GradedBlock(const Kernels& kernels, const Judge& judge, const Batch& batch,
                         const Results& results)
    : kernels_(kernels),
      judge_(judge),
      batch_(batch),
      results_(results),
      grading_(grading_for(judge.format(), results.slack)) {}

void GradedBlock::load(int begin, int count) {
  begin_ = begin, count_ = count;
  const Format& stored = judge_.stored();
  const std::byte* codes = results_.actual + std::ptrdiff_t{begin} * stored.bytes;
  const int words = words_for(count), padded = words * kWordLanes;
  pairs_ = {actual_, results_.expected + begin};
  if (count == padded) {
    kernels_.decode(stored, codes, words, actual_);
    return;
  }
  alignas(64) std::byte copy[kBlockLanes * sizeof(double)];
  std::memcpy(copy, codes, count * stored.bytes);
  std::memset(copy + count * stored.bytes, 0, (padded - count) * stored.bytes);
  kernels_.decode(stored, copy, words, actual_);
  std::copy_n(pairs_.expected, count, expected_);
  std::fill(actual_ + count, actual_ + padded, NAN);
  std::fill(expected_ + count, expected_ + padded, NAN);
  pairs_.expected = expected_;
}

void GradedBlock::grade() {
  kernels_.grade(grading_, pairs_, words(), grades_);
  if (results_.fractions) grade_by_fractions();
}

// Corrects the grades of float64 results for the part of each reference that was cut off.
void GradedBlock::grade_by_fractions() {
  grades_.most_ulps = -1, grades_.most_error = 0;
  for (int lane = 0; lane < count_; ++lane) {
    const double actual = actual_[lane], cut = pairs_.expected[lane];
    const double fraction = results_.fractions[begin_ + lane], unit = ulp(judge_.format(), cut);
    const bool is_odd = std::bit_cast<std::uint64_t>(cut) & 1;
    if (fraction > 0 && std::isfinite(cut)) {
      const bool rounds_up = fraction > 0.5 || (fraction == 0.5 && is_odd);
      const double nearest = grades_.nearest[lane] =
          rounds_up ? cut + std::copysign(unit, cut) : cut;
      const bool is_right = actual == nearest;
      assign(grades_.misrounded, lane, !is_right);
      assign(grades_.wrong_zeros, lane, is_right && std::signbit(actual) != std::signbit(nearest));
      assign(grades_.unbounded, lane, !is_right && !std::isfinite(actual));
      if (std::isfinite(actual)) {
        grades_.ulps[lane] = std::abs((actual - cut) / unit - std::copysign(fraction, cut));
      }
    }
    if (std::isnan(grades_.ulps[lane])) continue;
    const double ulps = grades_.ulps[lane],
                 error = std::isinf(ulps) ? std::abs(actual - cut) : ulps * unit;
    grades_.most_ulps = std::max(grades_.most_ulps, ulps);
    if (ulps > kLastBit) grades_.most_error = std::max(grades_.most_error, error);
  }
}

Case GradedBlock::case_of(int lane) const {
  const double expected = results_.fractions ? grades_.nearest[lane] : pairs_.expected[lane];
  return {batch_.point(begin_ + lane), actual_[lane], expected, grades_.ulps[lane]};
}

Case GradedBlock::load_case(int lane) {
  load(lane, 1);
  grade();
  return case_of(0);
}

}  // namespace ulpcheck::sweep
