// What a check found in one tensor, or in one part of it. Merging is associative and commutative,
// except in the last bits of the moments and the raw sums.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/peaks.hpp"
#include "model/tensor.hpp"
#include "result/error_histogram.hpp"
#include "result/exact_sum.hpp"
#include "result/group_sums.hpp"
#include "result/moments.hpp"
#include "result/rank.hpp"
#include "result/raw_sums.hpp"
#include "result/row_sums.hpp"

namespace ulpcheck {

// One side of an element.
struct Value {
  double real = 0;
  double imaginary = 0;
  std::array<std::byte, 16> code{};  // As stored, in native byte order: exact for large integers.
  std::size_t format_row = 0;        // Unlike a pointer, a row is valid in another process.
  bool complex = false;

  const Format& format() const { return formats()[format_row]; }
};

struct Mismatch {
  Rank rank;
  Value actual;
  Value expected;
  double error = 0;
  double allowed = 0;
  double ulp_error = 0;
  Dims position;  // Filled in by Tally::locate.
};

// An entry that makes the input invalid: a negative or NaN bound, or a code with stray bits.
struct InvalidEntry {
  std::int64_t index;
  int operand;
  bool stray_bits;
  double value;  // The bound, or the code that has stray bits.
};

// How an output of all zeros would fare. If it would pass too, a pass proves little.
struct ZeroOutputProbe {
  bool ran = false;
  std::int64_t zero_mismatches = 0;  // Counting stops once this exceeds the budget.
  bool has_nonzero = false;          // Whether a reference seen up to then is not zero.
  bool has_number = false;           // Whether any reference is not NaN.
};

struct Tally {
  std::int64_t checked = 0;
  std::int64_t mismatches = 0;
  std::int64_t nan_mismatches = 0;      // With a NaN on either side.
  std::int64_t inf_mismatches = 0;      // With an infinity, and no NaN.
  std::int64_t flushed_mismatches = 0;  // Mismatches that Underflow::kFlush would pass.
  std::int64_t cap_mismatches = 0;      // Mismatches that also fail the cap.
  std::int64_t undefined = 0;           // Mismatches with no value, such as x in a hex dump.
  std::int64_t unproven = 0;            // Elements that pass only by a vacuous TOSA bound.
  Peaks maxima;
  ZeroOutputProbe zero_probe;
  ExactSum dot_errors, dot_errors_squared;
  ExactSum scatter;
  std::int64_t scatter_count = 0;
  GroupSums scatter_by_group;
  std::vector<RowSums> rows;  // For each single rule that has an axis.
  Moments moments;
  RawSums raw_sums;  // Of the pairs that are not in `moments`.
  std::optional<ErrorHistogram> histogram;
  std::optional<Mismatch> first;
  std::optional<Mismatch> first_beyond_cap;
  std::vector<Mismatch> worst;          // The worst first.
  std::optional<InvalidEntry> invalid;  // The one with the lowest index.

  // Drives merging, pickling and the Python attributes. A field's type decides how it merges. The
  // build fails if a field is missing here.
  template <typename Visit>
  static constexpr void for_each_field(Visit visit) {
    visit("checked", &Tally::checked);
    visit("mismatches", &Tally::mismatches);
    visit("nan_mismatches", &Tally::nan_mismatches);
    visit("inf_mismatches", &Tally::inf_mismatches);
    visit("flushed_mismatches", &Tally::flushed_mismatches);
    visit("cap_mismatches", &Tally::cap_mismatches);
    visit("undefined", &Tally::undefined);
    visit("unproven", &Tally::unproven);
    visit("maxima", &Tally::maxima);
    visit("zero_probe", &Tally::zero_probe);
    visit("dot_errors", &Tally::dot_errors);
    visit("dot_errors_squared", &Tally::dot_errors_squared);
    visit("scatter", &Tally::scatter);
    visit("scatter_count", &Tally::scatter_count);
    visit("scatter_by_group", &Tally::scatter_by_group);
    visit("rows", &Tally::rows);
    visit("moments", &Tally::moments);
    visit("raw_sums", &Tally::raw_sums);
    visit("histogram", &Tally::histogram);
    visit("first", &Tally::first);
    visit("first_beyond_cap", &Tally::first_beyond_cap);
    visit("worst", &Tally::worst);
    visit("invalid", &Tally::invalid);
  }

  // The rank that a mismatch must beat to be among the worst, or null while there is room.
  const Rank* rank_to_beat() const {
    return worst.size() < kWorstKept ? nullptr : &worst.back().rank;
  }

  double expected_rms() const;  // For a rule that takes the moments of the whole tensor.

  void add_to_worst(const Mismatch& mismatch);
  void add_invalid_entry(const InvalidEntry& entry);
  void locate(const Dims& shape);  // Fills in the positions of the mismatches.
  void merge(const Tally& other);

  // Merges a tally whose mismatches are all undefined elements. Those rank above every other
  // mismatch, and fail any cap.
  void merge_undefined(Tally other, bool has_cap);
};

}  // namespace ulpcheck
