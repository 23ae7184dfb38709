// Words a summary, for callers that have no Python.
#pragma once

#include <span>
#include <string>

#include "core/statistics.hpp"
#include "core/summary.hpp"

namespace ulpcheck {

// The count of mismatches, the largest errors, the statistics, and the first and worst elements.
// Only the types of the two tensors are used.
std::string describe(const Summary& summary, std::span<const Statistic> statistics,
                     const Tensor& actual, const Tensor& expected);

}  // namespace ulpcheck
