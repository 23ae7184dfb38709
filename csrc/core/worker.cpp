#include "core/worker.hpp"

#include <algorithm>

#include "core/faults.hpp"
#include "core/lane_set.hpp"

namespace ulpcheck {

Worker::Worker(const Plan& plan, const Kernels& kernels)
    : plan_(plan),
      kernels_(kernels),
      reader_(plan, kernels),
      evaluator_(plan, kernels, reader_),
      recorder_(plan, kernels, reader_, summary_) {
  summary_.figures = plan.figures_so_far;
  if (plan.request.survey_steps) summary_.survey.emplace(plan.shape, *plan.request.survey_steps);
  evaluator_.set_figures(summary_.figures);
}

bool Worker::check_blocks(std::int64_t begin, std::int64_t end) {
  constexpr int kBlocksBetweenTries = 8;
  std::int64_t next_try = plan_.takes_runs ? begin : end;
  for (std::int64_t number = begin; number < end; ++number) {
    if (number >= next_try && !failures_are_dense_ && !is_testing_strength()) {
      const std::int64_t skimmed = skim_run(number, end);
      summary_.checked += skimmed * kBlockLanes;
      number += skimmed;
      next_try = number + (skimmed ? 1 : kBlocksBetweenTries);
      if (number == end) break;
    }
    check_block(number);
    if (plan_.request.goal == Goal::kVerdict && (summary_.mismatches || summary_.fault))
      return false;
  }
  return true;
}

// How many blocks in a row surely pass. This spares them the cost of the stages.
std::int64_t Worker::skim_run(std::int64_t begin, std::int64_t end) {
  const BlockReader::Run run = reader_.dense_run(begin);
  const int lines = kBlockWords * plan_.actual().element_bytes();
  const int expected_bytes = plan_.expected().element_bytes();
  const std::int64_t blocks = std::min(run.blocks, end - begin);

  // Whole pages first, by their codes alone.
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
    const bool passes = plan_.screens_runs ? values_pass(actual, expected, bounds)
                                           : codes_pass(actual, expected, lines);
    if (!passes) return done;
  }
  return blocks;
}

bool Worker::values_pass(const std::byte* actual, const std::byte* expected, const double* bounds) {
  const Codes codes = plan_.codes_at(actual, expected);
  const Criterion& criterion = plan_.rule.criterion;
  const Envelope& envelope = evaluator_.envelope(plan_.rule);
  if (plan_.dot_product) {
    ErrorSums sums;
    if (!kernels_.screen_dot_product(criterion, envelope, codes, bounds, sums)) return false;
    recorder_.record_dot_errors(sums);
    return true;
  }
  const auto skim = [&] {
    return plan_.wide_skim ? kernels_.skim_wide(*plan_.wide_skim, codes, bounds)
                           : plan_.skims && kernels_.skim(evaluator_.skim(), codes);
  };
  return in_float32_.succeeds(skim) ||
         !any(~kernels_.screen(criterion, envelope, codes, bounds, kBlockWords));
}

bool Worker::codes_pass(const std::byte* actual, const std::byte* expected, int lines) const {
  return (plan_.neighbours &&
          kernels_.are_neighbours(*plan_.neighbours, actual, expected, lines)) ||
         (plan_.identical_bytes_pass && kernels_.same_lines(actual, expected, lines));
}

bool Worker::covers_selection(const LaneSet& lanes) const {
  return !any(reader_.selected() & ~lanes);
}

// Each stage is slower than the one before, and most blocks leave early.
void Worker::check_block(std::int64_t number) {
  reader_.select(number);
  if (reader_.selected_count() == 0) return;
  summary_.checked += reader_.selected_count();
  reader_.load();
  if (is_testing_strength()) {
    test_strength();
    reader_.load();
  }
  if (plan_.identical_bytes_pass && reader_.identical()) return;

  if (!plan_.screened_encodings) reader_.decode();
  const bool may_have_faults =
      (plan_.has_sub_byte_side && !reader_.is_ordinary()) ||
      (plan_.screen_may_skip_bounds && any(find_doubtful_bounds(plan_, kernels_, reader_)));
  const bool is_settled = !may_have_faults && !summary_.survey && settle_block();
  if (plan_.needs_sums()) {
    reader_.decode();
    recorder_.record_sums();
  }
  if (!is_settled) judge_block();
}

// Whether each element surely passes, or is a mismatch that need only be counted.
bool Worker::settle_block() {
  LaneSet failing{};
  if (failures_are_dense_ && summary_.first->rank.index < reader_.lowest_index()) {
    failing = reader_.selected() & evaluator_.sift(plan_.rule, summary_.bar());
  }
  if (!covers_selection(failing) && !covers_selection(failing | evaluator_.screen(plan_.rule))) {
    return false;
  }
  failures_are_dense_ = any(failing);
  if (failures_are_dense_) recorder_.count_mismatches(failing);
  return true;
}

void Worker::judge_block() {
  reader_.decode();
  record_faults(plan_, reader_, find_doubtful_bounds(plan_, kernels_, reader_), summary_);
  if (plan_.request.goal == Goal::kReport) recorder_.record_figures();
  const Verdicts& verdicts = evaluator_.judge(plan_.rule);
  recorder_.record_verdicts(verdicts);
  evaluator_.set_figures(summary_.figures);
  const LaneSet failed = reader_.selected() & ~verdicts.passed;
  failures_are_dense_ = plan_.sifts && any(failed);
  if (!any(failed)) return;

  recorder_.record_mismatches(failed, verdicts);
  if (!plan_.cap) return;
  const Verdicts& by_cap = evaluator_.judge(*plan_.cap);
  recorder_.record_beyond_cap(failed & ~by_cap.passed, by_cap);
}

bool Worker::is_testing_strength() const {
  const std::optional<std::int64_t>& budget = plan_.request.budget_for_zeros;
  const Strength& strength = summary_.strength;
  return budget && !(strength.has_number && strength.zero_mismatches > *budget);
}

// Judges zeros in place of the tensor under test. One block settles it for nearly every check.
void Worker::test_strength() {
  Strength& strength = summary_.strength;
  if (reader_.expected().is_all_zero_bits()) {
    strength.has_number = true;
    return;
  }
  reader_.zero_the_actual();
  reader_.decode();
  const LaneSet& selected = reader_.selected();
  strength.has_number |= any(selected & ~reader_.find_non_finite().nan);
  strength.has_nonzero |= any(selected & reader_.nonzero_references());
  const LaneSet failed = selected & ~evaluator_.judge(plan_.rule).passed;
  strength.zero_mismatches += kernels_.count(failed);
  if (plan_.cap && any(failed & ~evaluator_.judge(*plan_.cap).passed)) {
    strength.zero_mismatches += *plan_.request.budget_for_zeros;
  }
}

}  // namespace ulpcheck
