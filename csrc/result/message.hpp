// Formats a Tally as text, for callers that have no Python.
#pragma once

#include <string>

#include "result/tally.hpp"
#include "result/verdict.hpp"

namespace ulpcheck {

// The count of mismatches, the largest errors, the statistics, and the first and worst elements.
std::string describe(const Tally& tally, const Verdict& verdict);

}  // namespace ulpcheck
