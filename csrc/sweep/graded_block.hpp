// One block of a batch's results at a time, with each error measured in ULPs.
#pragma once

#include <cmath>

#include "kernels/lane_set.hpp"
#include "sweep/batch.hpp"
#include "sweep/findings.hpp"
#include "sweep/verdicts.hpp"

namespace ulpcheck::sweep {

class GradedBlock {
 public:
  // It borrows all four, and sees later changes to `results`.
  GradedBlock(const Kernels& kernels, const Judge& judge, const Batch& batch,
              const Results& results);

  // The lanes after the last get NaN references.
  void load(int begin, int count);
  bool grade_plainly() { return kernels_.grade_plainly(grading_, pairs_, words(), grades_); }
  void grade();

  int begin() const { return begin_; }
  int count() const { return count_; }
  int words() const { return words_for(count_); }
  double actual(int lane) const { return actual_[lane]; }
  const Grading& grading() const { return grading_; }
  const Grades& grades() const { return grades_; }

  LaneSet ulps_between(double low, double high) const {
    return kernels_.in_range(grades_.ulps, low, high, words());
  }
  bool has_reference_within(double size) const {
    return any(kernels_.in_range(pairs_.expected, -size, size, words()));
  }

  Case case_of(int lane) const;
  Case largest() const { return case_of(first_of(ulps_between(grades_.most_ulps, INFINITY))); }

  // For any lane of the batch. That lane alone is then the block.
  Case load_case(int lane);

 private:
  void grade_by_fractions();

  const Kernels& kernels_;
  const Judge& judge_;
  const Batch& batch_;
  const Results& results_;
  const Grading grading_;
  int begin_ = 0, count_ = 0;
  Pairs pairs_{};
  alignas(64) double actual_[kBlockLanes], expected_[kBlockLanes];
  Grades grades_;
};

}  // namespace ulpcheck::sweep
