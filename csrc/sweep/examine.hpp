// Examines the results of one batch: grades them, has them judged, and finds the failing ranges.
#pragma once

#include <array>
#include <map>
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

struct Examined {
  // The lanes that need a reference with no slack. If there are any, nothing else here is valid.
  std::vector<int> doubts;
  Findings findings;
  std::array<Counts, kInputKinds> by_kind;
  std::map<int, Counts> by_bin[kMostArguments];
};

// What a case must reach to be listed, as far as the earlier batches show.
struct Bars {
  double ulps;   // Among the largest errors.
  double ratio;  // Among the worst mismatches, by its error over its allowance.
};

Examined examine(const Setting& setting, const Batch& batch, Results results, Bars bars);

}  // namespace ulpcheck::sweep
