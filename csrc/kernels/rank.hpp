// Orders verdicts by how badly they miss.
#pragma once

#include "kernels/lanes.hpp"

namespace ulpcheck {
namespace {

// The ratio of a Severity. min() turns 0 / 0 into infinity.
inline Doubles ratio(Doubles error, Doubles allowed) { return min(error / allowed, kInfinity); }

double tolerance_used(const Verdicts& verdicts, const LaneSet& selected, int words) {
  Doubles most = 0.0;
  for_each_vector(words, [&](int lane) {
    const Doubles used = load(verdicts.error + lane) / load(verdicts.allowed + lane);
    const Mask counts = mask_at(selected, lane) & mask_at(verdicts.passed, lane) & (used <= 1.0);
    most = max(select(counts, used, 0.0), most);
  });
  return largest_lane(most);
}

LaneSet more_severe(const Verdicts& verdicts, Severity bar, bool or_equal, int words) {
  const Mask ties = uniform(or_equal);
  return lanes_where(words, [&](int lane) {
    const Doubles error = load(verdicts.error + lane);
    const Doubles miss = ratio(error, load(verdicts.allowed + lane));
    const Mask greater_error = (error > bar.error) | (ties & equal(error, bar.error));
    return (miss > bar.ratio) | (equal(miss, bar.ratio) & greater_error);
  });
}

LaneSet misses_by_more(const Verdicts& x, const Verdicts& y, int words) {
  return lanes_where(words, [&](int lane) {
    const Doubles x_error = load(x.error + lane), x_allowed = load(x.allowed + lane);
    const Doubles y_error = load(y.error + lane), y_allowed = load(y.allowed + lane);
    const Doubles x_miss = ratio(x_error, x_allowed), y_miss = ratio(y_error, y_allowed);
    const Mask on_a_tie = (x_error > y_error) | (~(x_error < y_error) & (x_allowed < y_allowed));
    return (x_miss > y_miss) | (equal(x_miss, y_miss) & on_a_tie);
  });
}

void copy_lanes(const Verdicts& from, const LaneSet& lanes, int words, Verdicts& to) {
  for_each_vector(words, [&](int lane) {
    const Mask copied = mask_at(lanes, lane);
    store(to.error + lane, select(copied, load(from.error + lane), load(to.error + lane)));
    store(to.allowed + lane, select(copied, load(from.allowed + lane), load(to.allowed + lane)));
  });
}

}  // namespace
}  // namespace ulpcheck
