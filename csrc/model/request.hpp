// What to compare, and how.
#pragma once

#include <optional>
#include <vector>

#include "model/budget.hpp"
#include "model/peaks.hpp"
#include "model/rule.hpp"
#include "model/tensor.hpp"

namespace ulpcheck {

// A box within a tensor.
struct Region {
  Dims anchor;
  Dims shape;
};

struct Selector {
  Tensor mask;
  bool selects_zeros = false;
};

// How much of a Tally is wanted. Asking for less is faster.
enum class Goal {
  kReport,      // Every field is valid.
  kMismatches,  // The maxima are not measured.
  kVerdict,     // Stop at the first mismatch. Only pass or fail is valid, and only with no budget.
};

// Each tensor has `shape` or is a scalar, unless it has Tensor::holds_only_region set.
struct Request {
  Dims shape;
  Tensor actual;
  Tensor expected;
  // What float64 could not hold of each real reference. Only a float64 `actual` is judged by it.
  std::optional<Tensor> tails;
  const Rule* rule = nullptr;
  const Rule* cap = nullptr;        // A rule that even budgeted mismatches must pass, or null.
  std::vector<Tensor> bounds;       // One for each slot of the rule, and then of the cap.
  const Format* format = nullptr;   // The format under test. Null for that of `actual`.
  std::vector<Selector> selectors;  // An element is checked if all of these select it.
  std::optional<Region> region;
  Budget budget;

  Goal goal = Goal::kReport;
  bool measures_tolerance_used = false;  // If false, Maxima::tolerance_used is left at 1.
  bool probes_zero_output = false;       // Asks for Tally::zero_probe.
  bool allows_raw_sums = false;  // The caller runs it again without, on Verdict::needs_moments.
  std::optional<Dims> histogram_steps;  // Asks for Tally::histogram, with map cells of this size.
  std::uint8_t* marks = nullptr;        // One byte for each element of the region, in C order. Each
                                        // mismatch is set to 1, and the others are left alone.

  // The maxima of earlier pieces. Starting from them lets the prefilters pass more blocks.
  Peaks maxima_so_far = {};
};

}  // namespace ulpcheck
