// Examines the results of one batch: grades them, has them judged, and finds the failing ranges.
#pragma once

#include <vector>

#include "sweep/batch.hpp"
#include "sweep/bins.hpp"
#include "sweep/findings.hpp"
#include "sweep/verdicts.hpp"

namespace ulpcheck::sweep {

// What is the same for every batch of a sweep.
struct Setting {
  const Kernels& kernels;
  Judge judge;
  std::vector<Bins> bins;  // For each argument.
  // C lets pow(x, 0) and the like give NaN for a signalling x. Then that is the reference too.
  bool signalling_nans_may_spread;
};

// Consecutive lanes that lie in one bin of each argument.
struct Segment {
  int begin, end;
  int bins[kMostArguments];
  InputKind kind;
  Counts counts;
};

struct Examined {
  // The lanes that need a reference with no slack. If there are any, nothing else here is valid.
  std::vector<int> doubts;
  std::vector<Segment> segments;
  Findings findings;
};

// An error below `bar` is known not to be among the largest of the sweep.
Examined examine(const Setting& setting, const Batch& batch, Results results, double bar);

}  // namespace ulpcheck::sweep
