// Invalid input that shows only when the data is read.
#pragma once

#include <string>

#include "engine/block_reader.hpp"
#include "result/tally.hpp"

namespace ulpcheck {

// The selected lanes in which some bound is negative or NaN.
LaneSet find_doubtful_bounds(const Plan& plan, const Kernels& kernels, const BlockReader& reader);

// Enters the faults of a decoded block into `tally`: stray bits, and the bad ones among the
// `doubtful_bounds`.
void record_invalid_entries(const Plan& plan, const BlockReader& reader,
                            const LaneSet& doubtful_bounds, Tally& tally);

std::string describe(const Plan& plan, const InvalidEntry& invalid);

}  // namespace ulpcheck
