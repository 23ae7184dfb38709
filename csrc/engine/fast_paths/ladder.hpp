// Takes a block through the fast paths, narrowest lanes first, until few lanes are left in doubt.
#pragma once

#include <optional>
#include <vector>

#include "engine/block_reader.hpp"
#include "engine/fast_paths/backoff.hpp"
#include "engine/fast_paths/rungs.hpp"
#include "engine/recorder.hpp"

namespace ulpcheck {

class Ladder {
 public:
  Ladder(const Plan& plan, const Kernels& kernels, BlockReader& reader, Recorder& recorder,
         const Tally& tally);

  // Settles the lanes of the reader's block that surely pass or surely fail, and counts the
  // failures. Returns how many lanes are left for the exact judge. in_doubt() then has them.
  int settle();
  const LaneSet& in_doubt() const { return in_doubt_; }

  // A quicker settle() for the blocks of a run, which keeps to one rung and adds any raw sums. It
  // stops at the first block that leaves a lane.
  struct Stop {
    std::int64_t block;
    int doubts;  // Zero if it has not touched the block, which may be the end of the run.
  };
  Stop settle_run(const BlockReader::Run& run, std::int64_t first);

  // As settle(), for the block at which settle_run() stopped, once the reader has loaded it.
  int settle_rest(int doubts);

  // The limits of the first rung, if they alone can pass a lane. Otherwise null.
  const CodeLimits* distance_limits() { return rungs_.distance_limits(rule_); }
  const SafeLimits& safe_limits(const RuleNode& node) { return rungs_.safe_limits(node); }

  // Call this for each block or run, before any function that settles lanes.
  void watch_ties() { rungs_.watch_ties(); }

  // Call this when the tally's maxima or worst mismatches may have changed.
  void update_limits() { rungs_.update_limits(tally_.maxima, tally_.rank_to_beat()); }

 private:
  struct Rung {
    Rungs::Sort sort;
    bool finds_failures;
    int few;     // With no more lanes in doubt, the rung has done its work.
    int enough;  // With more, the next rung is worth its cost.
    bool takes_whole_rule = false;
    int failures_due = 0;  // While this is positive, it seeks passes and failures at once.
    Backoff backoff = {}, second_try = {}, later_members = {};
  };

  void climb_from(Rung* first);
  bool climb(Rung& rung);
  bool follow_up(Rung& rung);
  void settle_passes(const Rung& rung);
  bool settle_both_ways(Rung& rung);
  std::optional<Bar> bar_for(const Rung& rung);
  void count_failures(Rung& rung, const LaneSet& failed, int count);
  Rung* choose_rung_for_run(int blocks_since_last);
  int pass_whole(const Rung& rung, const BlockReader::Run& blocks);
  int sort_whole(Rung& rung, const Bar& bar);
  int pass_whole_beside_nans();
  Summed::Outcome add_whole(const Rungs::ReadySummingScreen& screen);
  Summed::Outcome add_whole_beside_nans(const Rungs::ReadySummingScreen& screen);
  Counts remove_sorted(Sorted& sorted);
  bool only_counts_non_finite() const;
  void settle_non_finite();
  void count_nans(const LaneSet& failed, int count);
  bool find_lone_nans(LaneSet& nans) const;
  bool fail_lone_nans();
  std::int64_t fail_blocks_of_nans(const BlockReader::Run& run, std::int64_t block);
  void settle_any_non_finite(bool counts_failures);
  bool is_one_call(const Rung& rung) const;
  Sorted run(const Rung& rung, const Bar* bar);
  Sorted sort_members(Rungs::Sort sort, const RuleNode& node, const Bar* bar);
  LaneSet passes_of_any(Rungs::Sort sort, const RuleNode& node);

  const FastPaths& paths_;
  const RuleNode& rule_;
  const bool needs_sums_, needs_marks_, has_masks_, is_complex_;
  const Kernels& kernels_;
  BlockReader& reader_;
  Recorder& recorder_;
  const Tally& tally_;
  Rungs rungs_;

  std::vector<Rung> steps_;  // The rungs that suit this check, the cheapest first.
  Rung* last_rung_ = nullptr;
  int blocks_since_choice_ = 0;  // Of a rung for a run.
  int blocks_beside_nans_ = 0;   // For how many more the sums are to expect NaNs.
  LaneSet in_doubt_;
  int doubts_ = 0;
  Backoff non_finite_, lone_nans_, passes_while_adding_;
  Wager near_throughout_, passes_throughout_, counts_throughout_;
  bool tried_non_finite_ = false, sought_failures_ = false;
  bool are_nans_due_ = false;  // Whether the last block that was searched for lone NaNs had any.
  bool was_all_non_finite_ = false;  // Of the last block.
};

}  // namespace ulpcheck
