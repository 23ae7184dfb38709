// What a sweep found in one batch, or in all so far.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "result/rank.hpp"
#include "sweep/grid.hpp"

namespace ulpcheck::sweep {

// One input, with what became of it.
struct Case {
  Point point;
  double actual, expected;
  double ulps;  // NaN unless both values are finite.
};

struct Failure {
  Case where;
  Rank rank;  // Its index is not used. The point breaks ties.
  double error, allowed;
};

struct Counts {
  std::int64_t checked = 0, mismatches = 0, misrounded = 0, wrong_zero_signs = 0;
  std::optional<Case> largest, first_mismatch, first_wrong_zero;

  void merge(const Counts& other);
};

// The smallest box round some failing inputs.
struct Range {
  Point low, high;
  std::int64_t mismatches;
  Ordinal spacing;  // A range this near is its neighbour, with no passing input known between them.

  void join(const Range& other);
};

// Joins neighbours, and then those with the least gap in the first argument until `most` are left.
void join_ranges(std::vector<Range>& ranges, std::size_t most);

// The upper ends of the classes of error, in ULPs. Two more classes follow: the larger errors, and
// the wrong results with a NaN or an infinity.
constexpr std::array kUlpSteps{0.5, 1.0, 2.0, 3.0, 4.0, 8.0, 16.0, 256.0, 65536.0};

struct Findings {
  static constexpr std::size_t kRangesKept = 8;

  std::int64_t flushed_mismatches = 0;
  double max_abs_error = 0;
  std::array<std::int64_t, kUlpSteps.size() + 2> distribution{};
  std::vector<Case> largest;  // In ULPs, the largest first.
  std::vector<Failure> worst;
  std::vector<Range> ranges;

  void add_to_largest(const Case& found);
  void add_to_worst(const Failure& found);
  void merge(const Findings& other);
};

}  // namespace ulpcheck::sweep
