#include "engine/worker.hpp"

#include <algorithm>
#include <bit>

#include "engine/invalid_entries.hpp"
#include "kernels/lane_set.hpp"
#include "kernels/prefetch_distance.hpp"

namespace ulpcheck {

Worker::Worker(const Plan& plan, const Kernels& kernels)
    : plan_(plan),
      kernels_(kernels),
      reader_(plan, kernels),
      evaluator_(plan, kernels, reader_),
      recorder_(plan, kernels, reader_, tally_),
      ladder_(plan, kernels, reader_, recorder_, tally_) {
  tally_.maxima = plan.maxima_so_far;
  tally_.zero_probe.ran = plan.zero_budget.has_value();
  if (plan.scatter) tally_.scatter_by_group = GroupSums(plan.shape);
  for (const Rule* rule : plan.row_rules) tally_.rows.emplace_back(*rule, plan.shape, plan.region);
  if (plan.request.histogram_steps)
    tally_.histogram.emplace(plan.shape, *plan.request.histogram_steps);
}

bool Worker::check_blocks(std::int64_t begin, std::int64_t end) {
  for (std::int64_t number = begin; number < end && !has_its_verdict();) {
    const bool takes_runs = plan_.fast_paths.takes_runs && !is_probing_zero_output();
    const auto [blocks, is_whole] = takes_runs ? check_run(number, end) : Progress{};
    number += blocks;
    if (!is_whole && number < end && !has_its_verdict()) check_block(number++);
  }
  // To judge a few lanes costs as much as many blocks. So in a report they may wait, and the longer
  // the more the maxima have settled.
  constexpr int kFewLanes = 64;
  const bool is_due = std::has_single_bit(++chunks_) || reader_.deferred() > kFewLanes;
  if (is_due || plan_.request.goal == Goal::kVerdict) judge_backlog();
  recorder_.end_chunk();
  return !has_its_verdict();
}

void Worker::finish() {
  judge_backlog();
  recorder_.finish();
}

bool Worker::has_its_verdict() const {
  return plan_.request.goal == Goal::kVerdict && (tally_.mismatches || tally_.invalid);
}

// Goes without most of the overhead of a block, but a block that cuts the run short is read twice.
Worker::Progress Worker::check_run(std::int64_t begin, std::int64_t end) {
  constexpr int kWorthwhileBlocks = 3;
  Progress done;
  const auto attempt = [&](std::int64_t (Worker::*pass)(const BlockReader::Run&)) {
    const BlockReader::Run run = reader_.run_from(begin, end - begin);
    if (run.blocks == 0) return false;
    ladder_.watch_ties();
    done.blocks = (this->*pass)(run);
    done.is_whole = done.blocks == run.blocks;
    tally_.checked += reader_.count_selected(run, done.blocks);
    return done.is_whole || done.blocks >= kWorthwhileBlocks;
  };
  if (plan_.fast_paths.identical_bytes_pass ||
      (plan_.fast_paths.by_distance && !plan_.needs_sums())) {
    clear_pages_.succeeds([&] { return attempt(&Worker::pass_clear_pages); });
  }
  if (done.blocks == 0) settled_blocks_.succeeds([&] { return attempt(&Worker::settle_blocks); });
  return done;
}

// Goes on while the codes are identical and then while they are near enough, several pages at a
// time if the run is dense. A stretch that fails is read twice, so they start short.
std::int64_t Worker::pass_clear_pages(const BlockReader::Run& run) {
  const int lines = run.lanes / kWordLanes * plan_.actual().element_bytes();
  const std::int64_t page = std::max(1, 64 / lines);
  std::int64_t done = 0;
  const auto dense = [&](const Course& side) {
    return Side{side.codes + done * side.step, prefetch_distance.undecoded};
  };
  const auto pass_while = [&](auto passes) {
    if (run.is_dense && !run.is_masked) {
      for (std::int64_t blocks; done < run.blocks; done += blocks) {
        blocks = std::min(std::clamp(done, page, 8 * page), run.blocks - done);
        const Codes codes{dense(run.sides[0]), dense(run.sides[1])};
        if (!passes(codes, static_cast<int>(blocks) * lines)) break;
      }
      return;
    }
    for (; done < run.blocks; ++done) {
      if (!reader_.select_in(run, done)) continue;
      reader_.point_at(run, done);
      if (!passes(reader_.codes(), lines)) break;
    }
  };
  if (plan_.fast_paths.identical_bytes_pass) {
    const int bytes = plan_.actual().format->bytes;
    pass_while([&](const Codes& x, int count) { return kernels_.equal_lines(x, bytes, count); });
  }
  if (const CodeLimits* limits = ladder_.distance_limits()) {
    pass_while(
        [&](const Codes& x, int count) { return kernels_.all_by_distance(*limits, x, count); });
  }
  return done;
}

// Goes on until the judge is called.
std::int64_t Worker::settle_blocks(const BlockReader::Run& run) {
  for (std::int64_t done = 0;;) {
    const auto [block, doubts] = ladder_.settle_run(run, done);
    if (doubts == 0) return block;
    done = block + 1;
    reader_.select(run.first_block + block);
    reader_.load();
    ladder_.watch_ties();
    const int left = ladder_.settle_rest(doubts);
    if (left > 0 && leave_to_judge(left)) return done;
  }
}

void Worker::check_block(std::int64_t number) {
  const FastPaths& paths = plan_.fast_paths;
  reader_.select(number);
  if (reader_.selected_count() == 0) return;
  tally_.checked += reader_.selected_count();
  reader_.load();
  if (is_probing_zero_output()) {
    probe_zero_output();
    reader_.load();
  }
  if (paths.identical_bytes_pass && identical_blocks_.succeeds([&] { return reader_.identical(); }))
    return;
  ladder_.watch_ties();
  if (plan_.dot_product && passes_dot_product()) return;

  if (plan_.needs_sums() && recorder_.record_sums() && paths.finite_pairs_pass) return;
  settle_and_judge();
}

void Worker::settle_and_judge() {
  const bool needs_judge =
      tally_.histogram || plan_.request.tails ||
      (plan_.fast_paths.may_skip_bounds && any(find_doubtful_bounds(plan_, kernels_, reader_)));
  if (needs_judge) return judge();
  if (const int doubts = ladder_.settle()) leave_to_judge(doubts);
}

// Takes the lanes that the ladder has left. Returns false if they only joined the backlog.
bool Worker::leave_to_judge(int doubts) {
  reader_.select_only(ladder_.in_doubt(), doubts);
  const bool can_wait = doubts <= Backlog::kMostAtOnce && plan_.walk.block_count() > 1;
  if (can_wait && !reader_.defer().is_full()) return false;
  can_wait ? judge_backlog() : judge();
  return true;
}

// Prefilters a whole block and sums its errors in one pass.
bool Worker::passes_dot_product() {
  if (!plan_.fast_paths.in_float64 || !plan_.fast_paths.stays_in_range || plan_.cap ||
      !plan_.rule.members.empty() || reader_.selected_count() < kBlockLanes || tally_.histogram) {
    return false;
  }
  ErrorSums sums;
  if (!kernels_.prefilter_dot_product(plan_.rule.applied, ladder_.safe_limits(plan_.rule),
                                      reader_.codes(), reader_.bounds(plan_.rule), sums)) {
    return false;
  }
  recorder_.record_dot_errors(sums);
  return true;
}

void Worker::judge_backlog() {
  if (reader_.load_backlog()) judge();
}

void Worker::judge() {
  reader_.decode();
  record_invalid_entries(plan_, reader_, find_doubtful_bounds(plan_, kernels_, reader_), tally_);
  if (plan_.request.goal == Goal::kReport) recorder_.record_maxima();
  const BlockVerdicts& verdicts = evaluator_.judge(plan_.rule);
  recorder_.record_verdicts(verdicts);
  ladder_.update_limits();
  const LaneSet failed = reader_.selected() & ~verdicts.passed;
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
  if (reader_.is_expected_all_zero_bits()) {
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
