// Enters the block that a reader holds into a summary. Vector code sifts the mismatches, so that
// scalar code sees only the few that may be kept.
#pragma once

#include <optional>

#include "core/block_reader.hpp"
#include "core/summary.hpp"

namespace ulpcheck {

class Recorder {
 public:
  Recorder(const Plan& plan, const Kernels& kernels, const BlockReader& reader, Summary& summary)
      : plan_(plan), kernels_(kernels), reader_(reader), summary_(summary) {}

  void record_figures();
  void record_sums();
  void record_dot_errors(const ErrorSums& sums);
  void record_verdicts(const Verdicts& verdicts);
  void count_mismatches(const LaneSet& failed);  // Enough for those that the sieve found.
  void record_mismatches(const LaneSet& failed, const Verdicts& verdicts);
  void record_beyond_cap(const LaneSet& failed, const Verdicts& verdicts);

 private:
  void mark(const LaneSet& failed);
  void survey(const Verdicts& verdicts);
  double ulps_at(int lane) const;
  void keep_first(const LaneSet& lanes, const Verdicts& verdicts, std::optional<Mismatch>& first);
  void keep_worst_non_finite(const LaneSet& lanes, const Verdicts& verdicts);
  void keep_worst_finite(LaneSet lanes, const Verdicts& verdicts);
  LaneSet may_beat_bar(const Verdicts& verdicts) const;
  void offer(int lane, const Rank& rank, const Verdicts& verdicts);
  Mismatch describe(int lane, const Rank& rank, const Verdicts& verdicts) const;

  const Plan& plan_;
  const Kernels& kernels_;
  const BlockReader& reader_;
  Summary& summary_;
};

}  // namespace ulpcheck
