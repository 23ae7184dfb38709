// What a check found. Summaries of parts merge to the same whole in any order, but for the last
// bits of the moments.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/exact_sum.hpp"
#include "core/moments.hpp"
#include "core/rank.hpp"
#include "core/survey.hpp"
#include "core/tensor.hpp"
#include "kernels/kernels.hpp"

namespace ulpcheck {

// One side of an element.
struct Value {
  double real = 0;
  double imaginary = 0;
  std::array<std::byte, 16> code{};  // As stored, in native byte order: exact for large integers.
};

struct Mismatch {
  Rank rank;
  Value actual;
  Value expected;
  double error = 0;
  double allowed = 0;
  double ulp_error = 0;
  Dims position;  // Filled in when the check ends.
};

// An entry that makes the input invalid: a bad bound, or a code with stray bits.
struct Fault {
  std::int64_t index;
  int operand;
  bool stray_bits;
  double value;  // The code, if it has stray bits.
};

// Whether a pass would prove anything.
struct Strength {
  std::int64_t zero_mismatches = 0;  // Those of an output of all zeros.
  bool has_nonzero = false;          // Among the references. Exact if the count above is.
  bool has_number = false;           // A reference that is not NaN.
};

struct Summary {
  std::int64_t checked = 0;
  std::int64_t mismatches = 0;
  std::int64_t nan_mismatches = 0;      // With a NaN on either side.
  std::int64_t inf_mismatches = 0;      // With an infinity, and no NaN.
  std::int64_t flushed_mismatches = 0;  // That Underflow::kFlush would pass.
  std::int64_t cap_mismatches = 0;      // That fail the cap too.
  std::int64_t unproven = 0;            // See Verdicts.
  Figures figures;
  Strength strength;
  ExactSum dot_errors, dot_errors_squared;
  ExactSum scatter;
  std::int64_t scatter_count = 0;
  Moments moments;
  std::optional<Survey> survey;
  std::optional<Mismatch> first;
  std::optional<Mismatch> first_beyond_cap;
  std::vector<Mismatch> worst;  // The worst first.
  std::optional<Fault> fault;   // The first.

  // The rank that a mismatch must beat to be among the worst, or null while there is room.
  const Rank* bar() const { return worst.size() < kWorstKept ? nullptr : &worst.back().rank; }

  void add_to_worst(const Mismatch& mismatch);
  void add_fault(const Fault& other);
  void raise_figures(const Figures& other);
  void locate(const Dims& shape);  // Fills in the positions.
  void merge(const Summary& other);
};

}  // namespace ulpcheck
