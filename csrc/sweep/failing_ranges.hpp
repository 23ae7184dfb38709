// Turns the failing lanes of a batch into a few ranges of inputs.
#pragma once

#include <vector>

#include "sweep/batch.hpp"
#include "sweep/findings.hpp"

namespace ulpcheck::sweep {

class FailingRanges {
 public:
  FailingRanges(const Batch& batch, std::vector<Range>& ranges)
      : batch_(batch), ranges_(ranges), joined_gap_(batch.spacing()) {}

  // Takes a block of `count` lanes from `begin`, of which `mismatches` have failed.
  void add(int begin, int count, LaneSet failed, int mismatches);

 private:
  void add_range(int first_lane, int last_lane, int mismatches);
  void join_scattered();

  const Batch& batch_;
  std::vector<Range>& ranges_;
  Ordinal joined_gap_;
  int last_lane_ = 0;  // Of the latest range.
};

}  // namespace ulpcheck::sweep
