// What to compare, and how.
#pragma once

#include <optional>
#include <vector>

#include "core/rule.hpp"
#include "core/tensor.hpp"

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

// Asking for less is faster.
enum class Goal {
  kReport,
  kMismatches,  // The largest errors are not measured.
  kVerdict,     // Nor is anything right after the first mismatch, at which the check stops.
};

// Every tensor has this shape or is a scalar, unless it holds only the region.
struct Request {
  Dims shape;
  Tensor actual;
  Tensor expected;
  const Rule* rule = nullptr;
  const Rule* cap = nullptr;        // Judges the mismatches a second time. May be null.
  const Format* format = nullptr;   // Whose ULP and range apply. Null for that of `actual`.
  std::vector<Selector> selectors;  // An element is checked if all of them select it.
  std::optional<Region> region;

  Goal goal = Goal::kReport;
  bool measures_tolerance_used = false;  // Otherwise that figure is left at 1.
  Figures figures_so_far = {};  // Of earlier pieces. Starting from them lets the screen clear more.
  std::optional<std::int64_t> budget_for_zeros;  // Asks for a Strength, exact up to this count.
  std::optional<Dims> survey_steps;              // Asks for a Survey.
  std::uint8_t* marks = nullptr;  // The region in C order, zeroed. Each mismatch is set to 1.
};

}  // namespace ulpcheck
