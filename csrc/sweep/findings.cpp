#include "sweep/findings.hpp"

#include <algorithm>
#include <functional>

namespace ulpcheck::sweep {
namespace {

bool is_larger(const Case& x, const Case& y) {
  return x.ulps != y.ulps ? x.ulps > y.ulps : x.point < y.point;
}

bool is_earlier(const Case& x, const Case& y) { return x.point < y.point; }

bool is_worse(const Failure& x, const Failure& y) {
  const bool is_first = is_earlier(x.where, y.where);
  return outranks({x.rank.finite, x.rank.severity, !is_first},
                  {y.rank.finite, y.rank.severity, is_first});
}

void keep(std::optional<Case>& kept, const std::optional<Case>& other, auto is_better) {
  if (other && (!kept || is_better(*other, *kept))) kept = other;
}

template <typename Entry>
void insert(std::vector<Entry>& few, const Entry& entry, auto is_better) {
  few.insert(std::ranges::upper_bound(few, entry, is_better), entry);
  if (few.size() > kWorstKept) few.pop_back();
}

Ordinal gap_between(const Range& x, const Range& y) {
  return y.low[0] > x.high[0] ? y.low[0] - x.high[0] : 0;
}

}  // namespace

void Counts::merge(const Counts& other) {
  checked += other.checked;
  mismatches += other.mismatches;
  misrounded += other.misrounded;
  wrong_zero_signs += other.wrong_zero_signs;
  keep(largest, other.largest, is_larger);
  keep(first_mismatch, other.first_mismatch, is_earlier);
  keep(first_wrong_zero, other.first_wrong_zero, is_earlier);
}

void Range::join(const Range& other) {
  for (int argument = 0; argument < kMostArguments; ++argument) {
    low[argument] = std::min(low[argument], other.low[argument]);
    high[argument] = std::max(high[argument], other.high[argument]);
  }
  mismatches += other.mismatches;
  spacing = std::max(spacing, other.spacing);
}

void join_ranges(std::vector<Range>& ranges, std::size_t most) {
  if (ranges.empty()) return;
  const auto start_of = [](const Range& x) { return x.low[0]; };
  if (!std::ranges::is_sorted(ranges, {}, start_of)) std::ranges::stable_sort(ranges, {}, start_of);
  const auto join_where = [&](auto are_near) {
    auto last = ranges.begin();
    for (auto next = last + 1; next != ranges.end(); ++next) {
      if (are_near(*last, *next)) {
        last->join(*next);
      } else {
        *++last = *next;
      }
    }
    ranges.erase(last + 1, ranges.end());
  };
  join_where([](const Range& x, const Range& y) {
    return gap_between(x, y) <= std::max(x.spacing, y.spacing);
  });
  if (ranges.size() <= most) return;
  std::vector<Ordinal> gaps;
  for (std::size_t i = 1; i < ranges.size(); ++i) {
    gaps.push_back(gap_between(ranges[i - 1], ranges[i]));
  }
  std::ranges::nth_element(gaps, gaps.begin() + most - 1, std::greater());
  join_where([&](const Range& x, const Range& y) { return gap_between(x, y) <= gaps[most - 1]; });
}

void Findings::add_to_largest(const Case& found) { insert(largest, found, is_larger); }
void Findings::add_to_worst(const Failure& found) { insert(worst, found, is_worse); }

void Findings::merge(const Findings& other) {
  flushed_mismatches += other.flushed_mismatches;
  max_abs_error = std::max(max_abs_error, other.max_abs_error);
  std::ranges::transform(distribution, other.distribution, distribution.begin(), std::plus());
  for (const Case& found : other.largest) add_to_largest(found);
  for (const Failure& found : other.worst) add_to_worst(found);
  if (other.ranges.empty()) return;
  ranges.insert(ranges.end(), other.ranges.begin(), other.ranges.end());
  join_ranges(ranges, kRangesKept);
}

}  // namespace ulpcheck::sweep
