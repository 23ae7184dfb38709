#include "sweep/failing_ranges.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernels/lane_set.hpp"

namespace ulpcheck::sweep {
namespace {

constexpr std::size_t kMostInABatch = 64;

// It counts no run that begins a word, so it may find too few.
bool has_many_runs(const LaneSet& lanes) {
  std::size_t runs = 0;
  for (const std::uint64_t bits : lanes.words) runs += std::popcount(bits >> 1 & ~bits);
  return runs >= kMostInABatch;
}

// Calls visit(first, length) for the runs of consecutive lanes within each word.
template <typename Visit>
void for_each_run(const LaneSet& lanes, Visit visit) {
  for (int word = 0; word < kBlockWords; ++word) {
    for (std::uint64_t bits = lanes.words[word]; bits != 0; bits &= bits + (bits & -bits)) {
      const int first = std::countr_zero(bits);
      visit(word * kWordLanes + first, std::countr_one(bits >> first));
    }
  }
}

}  // namespace

void FailingRanges::add(int begin, int count, LaneSet failed, int mismatches) {
  const bool lists_runs = batch_.is_dense() && batch_.running() == 0 && joined_gap_ < kBlockLanes;
  if (lists_runs && has_many_runs(failed)) join_scattered();
  const bool is_one_range =
      mismatches == count || batch_.running() == 1 || joined_gap_ >= kBlockLanes;
  if (!batch_.is_dense()) {
    for_each_lane(failed, [&](int lane) { add_range(begin + lane, begin + lane, 1); });
  } else if (is_one_range) {
    const int first = first_of(failed);
    add_range(begin + first, begin + pop_last(failed), mismatches);
  } else {
    for_each_run(failed, [&](int lane, int length) {
      add_range(begin + lane, begin + lane + length - 1, length);
    });
  }
}

void FailingRanges::add_range(int first_lane, int last_lane, int mismatches) {
  const Ordinal earlier_lane = std::exchange(last_lane_, last_lane);
  const bool lanes_are_ordinals = batch_.is_dense() && batch_.running() == 0;
  if (lanes_are_ordinals && !ranges_.empty() && first_lane - earlier_lane <= joined_gap_) {
    ranges_.back().high[0] += last_lane - earlier_lane;
    ranges_.back().mismatches += mismatches;
    return;
  }
  const Range range{batch_.point(first_lane), batch_.point(last_lane), mismatches, joined_gap_};
  if (!ranges_.empty() && range.low[0] >= ranges_.back().low[0] &&
      range.low[0] - std::min(range.low[0], ranges_.back().high[0]) <= joined_gap_) {
    return ranges_.back().join(range);
  }
  ranges_.push_back(range);
  if (ranges_.size() >= kMostInABatch) join_scattered();
}

// From here on, it joins failures that are up to a block apart.
void FailingRanges::join_scattered() {
  if (batch_.is_dense()) joined_gap_ = kBlockLanes;
  for (Range& earlier : ranges_) earlier.spacing = joined_gap_;
  join_ranges(ranges_, Findings::kRangesKept);
}

}  // namespace ulpcheck::sweep
