// Decides from a Tally whether the tensor passes, for every front end.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "model/budget.hpp"
#include "model/rule.hpp"
#include "result/tally.hpp"

namespace ulpcheck {

// A test of the tensor as a whole, such as its cosine similarity.
struct Statistic {
  const char* name;
  double value;
  double limit;
  bool passed;
  // For the worst row, column or tile: the flat indices of two opposite corners.
  std::optional<std::array<std::int64_t, 2>> corners = {};
  RowFigures rows = {};  // For a rule with an axis.
};

// Why a pass proves little. It is kNone for a failure, and if the zero output was not probed.
enum class Weakness {
  kNone,
  kNothingChecked,
  kAllReferencesNan,
  kZeroOutputPasses,  // Zeros pass per element; a whole-tensor test may still reject them.
};

struct Verdict {
  bool passed = false;
  std::int64_t allowed_mismatches = 0;
  std::vector<Statistic> statistics;
  Weakness weakness = Weakness::kNone;

  // The raw sums leave a statistic in doubt, so the check must be run again without them.
  bool needs_moments = false;

  bool may_be_dominated = false;  // For a pass by the moments of the whole tensor.
};

// `tally` must cover the whole tensor, after any merging.
Verdict verdict_of(const Rule& rule, const Budget& budget, const Tally& tally);

// The mean square of n errors of unit deviation exceeds this with a chance below e^-rarity (Laurent
// and Massart's bound). `correlation` is the mean square of the correlations between the errors,
// which then count as the fewer independent ones that would vary as much (Satterthwaite's number).
double chi_squared_limit(double n, double correlation = 0, double rarity = 8);

}  // namespace ulpcheck
