// Records a reader's block in a Tally. Vector code filters the mismatches, so that scalar code sees
// only the few that may be reported.
#pragma once

#include <optional>

#include "engine/block_reader.hpp"
#include "engine/fast_paths/backoff.hpp"
#include "result/histogram_cache.hpp"
#include "result/tally.hpp"

namespace ulpcheck {

class Recorder {
 public:
  Recorder(const Plan& plan, const Kernels& kernels, BlockReader& reader, Tally& tally)
      : plan_(plan), kernels_(kernels), reader_(reader), tally_(tally) {}

  void record_maxima();
  bool record_sums();  // Returns true only if it found every selected pair to be finite.
  // For a block of a run. Adds nothing and returns false if the block needs record_sums().
  bool record_whole_sums();
  // The same, by a loop that also screens the block.
  Summed record_whole_sums(SummingScreen screen, const ScreenLimits& limits) {
    if (!sums_.has_difference) return {Summed::kNothing};
    const int words = reader_.words_of_codes();
    const Summed summed = screen(limits, reader_.codes(), words, sums_);
    if (summed.outcome != Summed::kNothing) count_as_summed(words * kWordLanes - summed.nans);
    return summed;
  }
  void record_dot_errors(const ErrorSums& sums);
  void record_verdicts(const BlockVerdicts& verdicts);
  void end_chunk();  // Moves the running totals into Tally::raw_sums.
  void finish();

  // These count and mark, which is enough for sure failures.
  void count_mismatches(const LaneSet& failed, int count) {
    tally_.mismatches += count;
    if (plan_.request.marks && count > 0) mark(failed);
  }
  void count_nan_mismatches(const LaneSet& failed, int count) {
    count_mismatches(failed, count);
    tally_.nan_mismatches += count;
  }
  void count_non_finite_mismatches(const LaneSet& failed, const LaneSet& nan);

  void record_mismatches(const LaneSet& failed, const BlockVerdicts& verdicts);
  void record_beyond_cap(const LaneSet& failed, const BlockVerdicts& verdicts);

 private:
  void count_as_summed(int numbers) {
    summed_ += numbers;
    if (is_actual_zero_ && numbers > 0) is_actual_zero_ = reader_.is_actual_all_zero_bits();
  }
  void record_peaks(const Pairs& pairs, const LaneSet& lanes, int first_kind, int end_kind);
  bool add_lanes(const Codes& codes, const LaneSet* lanes, int count);
  std::optional<int> add_raw_sums();
  void record_decoded_sums(bool needs_moments);
  void record_rows(const LaneSet& finite);
  void record_scatter(const LaneSet& finite);
  void mark(const LaneSet& failed);
  NonFinite non_finite_among(const BlockVerdicts& verdicts) const;
  void histogram(const BlockVerdicts& verdicts);
  double ulps_at(int lane) const;
  void keep_first(const LaneSet& lanes, const BlockVerdicts& verdicts,
                  std::optional<Mismatch>& first);
  void keep_worst_non_finite(const LaneSet& lanes, const BlockVerdicts& verdicts);
  void keep_worst_finite(LaneSet lanes, const BlockVerdicts& verdicts);
  LaneSet may_beat_bar(const BlockVerdicts& verdicts) const;
  void offer(int lane, const Rank& rank, const BlockVerdicts& verdicts);
  Mismatch describe(int lane, const Rank& rank, const BlockVerdicts& verdicts) const;

  const Plan& plan_;
  const Kernels& kernels_;
  BlockReader& reader_;
  Tally& tally_;
  SumColumns sums_{};
  std::int64_t summed_ = 0;
  bool is_actual_zero_ = plan_.fast_paths.sums_codes;  // Elsewhere, zero bits may not be a zero.
  Backoff all_finite_, finite_references_;
  std::optional<HistogramCache> histogram_cache_;
};

}  // namespace ulpcheck
