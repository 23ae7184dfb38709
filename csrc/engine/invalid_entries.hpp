// Invalid input that shows only when the data is read.
#pragma once

#include <string>

#include "engine/block_reader.hpp"
#include "result/tally.hpp"

namespace ulpcheck {

// The selected lanes in which some bound is negative or NaN.
LaneSet find_doubtful_bounds(const Plan& plan, const Kernels& kernels, const BlockReader& reader);

// Records the invalid entries of a decoded block: codes with stray bits, and those
// `doubtful_bounds` that are negative, or NaN where the reference is not.
void record_invalid_entries(const Plan& plan, const BlockReader& reader,
                            const LaneSet& doubtful_bounds, Tally& tally);

std::string describe(const Plan& plan, const InvalidEntry& invalid);

}  // namespace ulpcheck
