// The tests that a rule makes of the tensor as a whole.
#pragma once

#include <vector>

#include "core/rule.hpp"
#include "core/summary.hpp"

namespace ulpcheck {

struct Statistic {
  const char* name;
  double value;
  double limit;
  bool passed;
};

// For the summary of the whole tensor, after any merging.
std::vector<Statistic> statistics_of(const Rule& rule, const Summary& summary);

}  // namespace ulpcheck
