#include "sweep/failures.hpp"

#include <algorithm>
#include <cfloat>
#include <cstring>
#include <functional>

#include "sweep/failing_ranges.hpp"

namespace ulpcheck::sweep {

Failures::Failures(const Setting& setting, const Batch& batch, Results& results, GradedBlock& block,
                   double ratio_bar, bool trusts_grades)
    : kernels_(setting.kernels),
      judge_(setting.judge),
      batch_(batch),
      results_(results),
      block_(block),
      only_ulps_(judge_.only_ulps()),
      ratio_bar_(ratio_bar),
      // Only the engine finds a code with stray bits.
      judges_all_(!trusts_grades || judge_.format().bits < 8 || judge_.uses_bits() ||
                  judge_.sure_ulps_if_normal() == 0) {
  if (judge_.uses_bits()) right_.resize(results.count);
  failed_.reserve(results.count / kBlockLanes + 2);
}

bool Failures::add_skimmed(const Skimming& skimming, const Skimmed& skimmed) {
  const double limit = skimming.half_ulps_allowed / 2.0, most = skimmed.most_ulps;
  const bool has_failures = limit > 0 && most > limit;
  const bool has_verdicts = has_failures ? most < ratio_bar_ * limit
                                         : limit > 0 || most * (1 + 0x1p-30) + skimming.margin <=
                                                            judge_.sure_ulps_if_normal();
  if (has_verdicts) failed_.push_back(has_failures ? skimmed.failed : LaneSet{});
  return has_verdicts;
}

void Failures::add_graded(bool is_plain) {
  const Grades& grades = block_.grades();
  const bool is_clear = is_plain && is_clear_of_the_limit();
  slack_may_matter_ |= !is_clear;
  if (!right_.empty()) {
    for_each_lane(first_lanes(block_.count()) & ~(grades.misrounded | grades.wrong_zeros),
                  [&](int lane) { right_[block_.begin() + lane] = 1; });
  }
  const std::size_t suspects_before = suspects_.size();
  if (!judges_all_) find_suspects(is_clear);
  const bool is_judged = judges_all_ || suspects_.size() > suspects_before;
  if (is_judged && grades.most_error >= block_.grading().precision.min_ulp) {
    results_.may_dwarf_references |= block_.has_reference_within(grades.most_error * DBL_EPSILON);
  }
}

void Failures::record(std::vector<Segment>& segments, Examined& found) {
  if (judges_all_) {
    judge_all(segments, found);
  } else if (!suspects_.empty()) {
    judge_suspects(found);
  }
  if (found.doubts.empty()) record_mismatches(segments, found);
}

// An error of up to this many ULPs passes in the block, if its pair is not special.
double Failures::sure_ulps() const {
  const Grading& grading = block_.grading();
  const auto shrunk = [&](double ulps) { return (ulps - grading.margin) * (1 - 0x1p-30); };
  const double anywhere = shrunk(judge_.sure_ulps()), normal = grading.precision.min_normal;
  if (block_.grades().most_ulps <= anywhere) return anywhere;
  const bool are_normal =
      block_.grades().least_reference > normal || !block_.has_reference_within(normal);
  return are_normal ? shrunk(judge_.sure_ulps_if_normal()) : anywhere;
}

// For a plain block. It has no tie, and no wrong result with its reference at the edge of a binade.
bool Failures::is_clear_of_the_limit() const {
  const std::optional<double>& limit = only_ulps_;
  if (!limit || *limit == 0.5) return limit.has_value();
  const double margin = 2 * block_.grading().margin + *limit * 0x1p-30;
  return block_.grades().most_ulps < *limit - margin ||
         !any(block_.ulps_between(*limit - margin, *limit + margin));
}

// For a block that is clear of the limit. Nothing if a failure may be a flushed or a saturated
// result, which its ULPs alone do not show.
std::optional<LaneSet> Failures::ordinary_failures() const {
  const double limit = *only_ulps_, size = block_.grades().least_reference;
  if (size == 0 || size > block_.grading().precision.max / 4) return std::nullopt;
  return limit == 0.5 ? block_.grades().misrounded : block_.ulps_between(limit, INFINITY);
}

// Takes the verdicts that the grades of the block show. The judge gets the other lanes, and the
// failures that may be among the worst.
void Failures::find_suspects(bool is_clear) {
  const int number = static_cast<int>(failed_.size());
  LaneSet& failed = failed_.emplace_back();
  LaneSet suspects = first_lanes(block_.count());
  const double sure = sure_ulps();
  if (!any(block_.grades().special & suspects) && block_.grades().most_ulps <= sure) return;
  if (const std::optional<LaneSet> found = is_clear ? ordinary_failures() : std::nullopt) {
    failed = *found;
    const double least = ratio_bar_ * *only_ulps_;
    if (block_.grades().most_ulps < least) return;
    suspects = failed & block_.ulps_between(least, INFINITY);
  } else {
    suspects = suspects & (block_.grades().special | ~block_.ulps_between(0, sure));
  }
  for_each_lane(suspects,
                [&](int lane) { suspects_.push_back({block_.begin() + lane, number, lane}); });
  judges_all_ = std::ssize(suspects_) > std::min(results_.count / 4, 4 * kBlockLanes);
}

// Records all but the marks. lane_of(i) is the lane in the batch of result i.
template <typename LaneOf>
Verdicts Failures::judge(const Results& results, LaneOf lane_of, Examined& found) {
  Verdicts verdicts = judge_.judge(results, right_.data());
  if (results.slack > 0 && slack_may_matter_) {
    for (const int doubt : judge_.doubts(results, right_.data(), verdicts)) {
      found.doubts.push_back(lane_of(doubt));
    }
  }
  found.findings.flushed_mismatches = verdicts.tally.flushed_mismatches;
  for (const Mismatch& worst : verdicts.tally.worst) {
    const Case where = block_.load_case(lane_of(static_cast<int>(worst.rank.index)));
    found.findings.add_to_worst({where, worst.rank, worst.error, worst.allowed});
  }
  return verdicts;
}

void Failures::judge_all(const std::vector<Segment>& segments, Examined& found) {
  const Verdicts verdicts = judge(results_, std::identity(), found);
  failed_.clear();
  if (verdicts.tally.mismatches == 0) return;
  const auto* marks = reinterpret_cast<const std::byte*>(verdicts.failed.data());
  for (const Segment& segment : segments) {
    for (int begin = segment.begin; begin < segment.end; begin += kBlockLanes) {
      failed_.push_back(kernels_.nonzero_bytes(marks + begin, kBlockWords));
    }
  }
}

void Failures::judge_suspects(Examined& found) {
  const int count = static_cast<int>(suspects_.size()), bytes = judge_.stored().bytes;
  std::vector<std::byte> actual(count * bytes);
  std::vector<double> expected(count);
  for (int i = 0; i < count; ++i) {
    std::memcpy(&actual[i * bytes], results_.actual + suspects_[i].lane * bytes, bytes);
    expected[i] = results_.expected[suspects_[i].lane];
  }
  Results few = results_;
  few.count = count, few.actual = actual.data(), few.expected = expected.data();
  const Verdicts verdicts = judge(few, [&](int i) { return suspects_[i].lane; }, found);
  for (int i = 0; i < count; ++i) {
    assign(failed_[suspects_[i].block], suspects_[i].lane_in_block, verdicts.failed[i]);
  }
}

void Failures::record_mismatches(std::vector<Segment>& segments, Examined& found) {
  if (failed_.empty()) return;
  FailingRanges ranges(batch_, found.findings.ranges);
  auto next = failed_.begin();
  for (Segment& segment : segments) {
    Counts& counts = segment.counts;
    for (int begin = segment.begin; begin < segment.end; begin += kBlockLanes) {
      const int count = std::min(kBlockLanes, segment.end - begin);
      const LaneSet failed = *next++ & first_lanes(count);
      const int mismatches = kernels_.count(failed);
      if (mismatches == 0) continue;
      if (!counts.first_mismatch)
        counts.first_mismatch = block_.load_case(begin + first_of(failed));
      counts.mismatches += mismatches;
      const bool are_numbers = segment.kind < InputKind::kQuietNan;  // A NaN lies in no range.
      if (are_numbers) ranges.add(begin, count, failed, mismatches);
    }
  }
}

}  // namespace ulpcheck::sweep
