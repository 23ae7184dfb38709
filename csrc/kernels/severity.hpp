// Orders verdicts by how badly they miss.
#pragma once

#include "kernels/blocks.hpp"

namespace ulpcheck {
namespace {

double tolerance_used(const BlockVerdicts& verdicts, const LaneSet& selected, int words) {
  Doubles most = 0.0;
  for_each_vector(words, [&](int lane) {
    const Mask counts = mask_at(selected, lane) & mask_at(verdicts.passed, lane);
    most =
        max(share_used(load(verdicts.error + lane), load(verdicts.allowed + lane), counts), most);
  });
  return largest_lane(most);
}

LaneSet more_severe(const BlockVerdicts& verdicts, Severity bar, bool or_equal, int words) {
  const Mask ties = uniform(or_equal);
  return lanes_where(words, [&](int lane) {
    const Doubles error = load(verdicts.error + lane);
    const Doubles miss = ratio(error, load(verdicts.allowed + lane));
    const Mask greater_error = (error > bar.error) | (ties & equal(error, bar.error));
    return (miss > bar.ratio) | (equal(miss, bar.ratio) & greater_error);
  });
}

LaneSet misses_by_more(const BlockVerdicts& x, const BlockVerdicts& y, int words) {
  return lanes_where(words, [&](int lane) {
    return is_wider_miss(load(x.error + lane), load(x.allowed + lane), load(y.error + lane),
                         load(y.allowed + lane));
  });
}

void copy_lanes(const BlockVerdicts& from, const LaneSet& lanes, int words, BlockVerdicts& to) {
  for_each_vector(words, [&](int lane) {
    const Mask copied = mask_at(lanes, lane);
    store(to.error + lane, select(copied, load(from.error + lane), load(to.error + lane)));
    store(to.allowed + lane, select(copied, load(from.allowed + lane), load(to.allowed + lane)));
  });
}

}  // namespace
}  // namespace ulpcheck
