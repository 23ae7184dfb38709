#include "engine/worker.hpp"

#include <algorithm>

#include "engine/invalid_entries.hpp"
#include "kernels/lane_set.hpp"

namespace ulpcheck {

Worker::Worker(const Plan& plan, const Kernels& kernels)
    : plan_(plan),
      kernels_(kernels),
      reader_(plan, kernels),
      evaluator_(plan, kernels, reader_),
      recorder_(plan, kernels, reader_, tally_) {
  tally_.maxima = plan.maxima_so_far;
  tally_.zero_probe.ran = plan.zero_budget.has_value();
  if (plan.request.histogram_steps)
    tally_.histogram.emplace(plan.shape, *plan.request.histogram_steps);
  evaluator_.set_maxima(tally_.maxima);
}

bool Worker::check_blocks(std::int64_t begin, std::int64_t end) {
  constexpr int kBlocksBetweenTries = 8;
  std::int64_t next_try = plan_.takes_runs ? begin : end;
  for (std::int64_t number = begin; number < end; ++number) {
    if (number >= next_try && !failures_are_dense_ && !is_probing_zero_output()) {
      const std::int64_t passed = pass_dense_run(number, end);
      tally_.checked += passed * kBlockLanes;
      number += passed;
      next_try = number + (passed ? 1 : kBlocksBetweenTries);
      if (number == end) break;
    }
    check_block(number);
    if (plan_.request.goal == Goal::kVerdict && (tally_.mismatches || tally_.invalid)) return false;
  }
  return true;
}

// Returns how many consecutive blocks from `begin` surely pass. They are read in place, without the
// overhead of check_block().
std::int64_t Worker::pass_dense_run(std::int64_t begin, std::int64_t end) {
  const BlockReader::Run run = reader_.dense_run(begin);
  const int lines = kBlockWords * plan_.actual().element_bytes();
  const int expected_bytes = plan_.expected().element_bytes();
  const std::int64_t blocks = std::min(run.blocks, end - begin);

  // Try 4 KiB at a time first, comparing codes alone.
  const int page = std::max(1, 64 / lines);
  for (std::int64_t done = 0; done < blocks; ++done) {
    const std::byte* actual = run.actual + done * lines * 64;
    const std::byte* expected = run.expected + done * kBlockLanes * expected_bytes;
    if (done + page <= blocks &&
        by_pages_.succeeds([&] { return codes_pass(actual, expected, page * lines); })) {
      done += page - 1;
      continue;
    }
    const double* bounds = run.bounds ? run.bounds + done * kBlockLanes : nullptr;
    const bool passes = plan_.prefilters_runs ? values_pass(actual, expected, bounds)
                                              : codes_pass(actual, expected, lines);
    if (!passes) return done;
  }
  return blocks;
}

bool Worker::values_pass(const std::byte* actual, const std::byte* expected, const double* bounds) {
  const Codes codes = plan_.codes_at(actual, expected);
  const AppliedRule& applied = plan_.rule.applied;
  const SafeLimits& safe = evaluator_.safe_limits(plan_.rule);
  if (plan_.dot_product) {
    ErrorSums sums;
    if (!kernels_.prefilter_dot_product(applied, safe, codes, bounds, sums)) return false;
    recorder_.record_dot_errors(sums);
    return true;
  }
  const auto prefilter_f32 = [&] {
    return plan_.float32_verdict_limits
               ? kernels_.prefilter_f32_verdict(*plan_.float32_verdict_limits, codes, bounds)
               : plan_.prefilters_in_float32 &&
                     kernels_.prefilter_f32(evaluator_.float32_limits(), codes);
  };
  return in_float32_.succeeds(prefilter_f32) ||
         !any(~kernels_.prefilter_f64(applied, safe, codes, bounds, kBlockWords));
}

bool Worker::codes_pass(const std::byte* actual, const std::byte* expected, int lines) const {
  return (plan_.neighbours &&
          kernels_.are_neighbours(*plan_.neighbours, actual, expected, lines)) ||
         (plan_.identical_bytes_pass && kernels_.equal_lines(actual, expected, lines));
}

// Tries equal codes, then sure failures and prefilter_f64, then the exact judge: cheapest first.
void Worker::check_block(std::int64_t number) {
  reader_.select(number);
  if (reader_.selected_count() == 0) return;
  tally_.checked += reader_.selected_count();
  reader_.load();
  if (is_probing_zero_output()) {
    probe_zero_output();
    reader_.load();
  }
  if (plan_.identical_bytes_pass && reader_.identical()) return;

  if (!plan_.stored_encodings) reader_.decode();
  const bool may_be_invalid =
      (plan_.has_sub_byte_side && !reader_.is_ordinary()) ||
      (plan_.prefilter_may_skip_bounds && any(find_doubtful_bounds(plan_, kernels_, reader_)));
  const bool is_settled = !may_be_invalid && !tally_.histogram && settle_block();
  if (plan_.needs_sums()) {
    reader_.decode();
    recorder_.record_sums();
  }
  if (!is_settled) judge_block();
}

// Whether each element surely passes, or is a mismatch that need only be counted.
bool Worker::settle_block() {
  LaneSet failing{};
  if (failures_are_dense_ && tally_.first->rank.index < reader_.lowest_index()) {
    failing = reader_.selected() & evaluator_.find_sure_failures(plan_.rule, tally_.rank_to_beat());
  }
  if (!reader_.all_in(failing) && !reader_.all_in(failing | evaluator_.prefilter(plan_.rule))) {
    return false;
  }
  failures_are_dense_ = any(failing);
  if (failures_are_dense_) recorder_.count_mismatches(failing);
  return true;
}

void Worker::judge_block() {
  reader_.decode();
  record_invalid_entries(plan_, reader_, find_doubtful_bounds(plan_, kernels_, reader_), tally_);
  if (plan_.request.goal == Goal::kReport) recorder_.record_maxima();
  const BlockVerdicts& verdicts = evaluator_.judge(plan_.rule);
  recorder_.record_verdicts(verdicts);
  evaluator_.set_maxima(tally_.maxima);
  const LaneSet failed = reader_.selected() & ~verdicts.passed;
  failures_are_dense_ = plan_.finds_sure_failures && any(failed);
  if (!any(failed)) return;

  recorder_.record_mismatches(failed, verdicts);
  if (!plan_.cap) return;
  const BlockVerdicts& by_cap = evaluator_.judge(*plan_.cap);
  recorder_.record_beyond_cap(failed & ~by_cap.passed, by_cap);
}

bool Worker::is_probing_zero_output() const {
  const std::optional<std::int64_t>& budget = plan_.zero_budget;
  const ZeroOutputProbe& zero_probe = tally_.zero_probe;
  return budget && !(zero_probe.has_number && zero_probe.zero_mismatches > *budget);
}

// Judges zeros in place of the tensor under test. One block settles it for nearly every check.
void Worker::probe_zero_output() {
  ZeroOutputProbe& zero_probe = tally_.zero_probe;
  if (reader_.expected().is_all_zero_bits()) {
    zero_probe.has_number = true;
    return;
  }
  reader_.zero_the_actual();
  reader_.decode();
  const LaneSet& selected = reader_.selected();
  zero_probe.has_number |= any(selected & ~reader_.find_non_finite().nan);
  zero_probe.has_nonzero |= any(selected & reader_.nonzero_references());
  const LaneSet failed = selected & ~evaluator_.judge(plan_.rule).passed;
  zero_probe.zero_mismatches += kernels_.count(failed);
  if (plan_.cap && any(failed & ~evaluator_.judge(*plan_.cap).passed)) {
    zero_probe.zero_mismatches += *plan_.zero_budget;  // One cap failure exceeds any budget.
  }
}

}  // namespace ulpcheck
