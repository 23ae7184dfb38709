// Finds which results of a batch fail the rule: from their grades where those settle it, and
// otherwise by the judge.
#pragma once

#include <optional>
#include <vector>

#include "sweep/examine.hpp"
#include "sweep/graded_block.hpp"

namespace ulpcheck::sweep {

// Consecutive lanes that lie in one bin of each argument.
struct Segment {
  int begin, end;
  int bins[kMostArguments];
  InputKind kind;
  Counts counts;
};

class Failures {
 public:
  // `ratio_bar` is Bars::ratio. Unless the grades can be trusted, the judge sees every result.
  Failures(const Setting& setting, const Batch& batch, Results& results, GradedBlock& block,
           double ratio_bar, bool trusts_grades);

  bool judges_all() const { return judges_all_; }

  // One of these takes each block of each segment in turn. The first returns false, and takes
  // nothing, if a lane of the block has to be judged.
  bool add_skimmed(const Skimming& skimming, const Skimmed& skimmed);
  void add_graded(bool is_plain);

  // Adds doubts, or else the mismatches with their ranges and the worst of them.
  void record(std::vector<Segment>& segments, Examined& found);

 private:
  // A lane whose verdict, or whose rank among the worst, is left to the judge.
  struct Suspect {
    int lane, block, lane_in_block;
  };

  double sure_ulps() const;
  bool is_clear_of_the_limit() const;
  std::optional<LaneSet> ordinary_failures() const;
  void find_suspects(bool is_clear);
  template <typename LaneOf>
  Verdicts judge(const Results& results, LaneOf lane_of, Examined& found);
  void judge_all(const std::vector<Segment>& segments, Examined& found);
  void judge_suspects(Examined& found);
  void record_mismatches(std::vector<Segment>& segments, Examined& found);

  const Kernels& kernels_;
  const Judge& judge_;
  const Batch& batch_;
  Results& results_;
  GradedBlock& block_;
  const std::optional<double> only_ulps_;
  const double ratio_bar_;
  bool judges_all_;                // And not just the suspects.
  bool slack_may_matter_ = false;  // To any verdict so far.
  std::vector<std::uint8_t> right_;
  std::vector<LaneSet> failed_;  // For each block of each segment.
  std::vector<Suspect> suspects_;
};

}  // namespace ulpcheck::sweep
