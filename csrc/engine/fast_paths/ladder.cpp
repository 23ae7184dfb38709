#include "engine/fast_paths/ladder.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "kernels/prefetch_distance.hpp"

namespace ulpcheck {
namespace {

constexpr LaneSet kNoLanes{};  // For failures that need no marks.

}  // namespace

Ladder::Ladder(const Plan& plan, const Kernels& kernels, BlockReader& reader, Recorder& recorder,
               const Tally& tally)
    : paths_(plan.fast_paths),
      rule_(deciding_rule(plan, paths_)),
      needs_sums_(plan.needs_moments),
      needs_marks_(plan.request.marks),
      has_masks_(!plan.masks.empty()),
      is_complex_(plan.complex()),
      kernels_(kernels),
      reader_(reader),
      recorder_(recorder),
      tally_(tally),
      rungs_(plan, kernels, reader) {
  const bool fails = paths_.finds_failures, is_integer = !is_float(plan.format);
  steps_.reserve(5);
  if (paths_.by_table) {
    steps_.push_back({&Rungs::by_distance, false, 2, 2});  // The table is nearly as quick.
    steps_.push_back({&Rungs::by_table, fails, 8, 12});
    steps_.push_back({&Rungs::by_wide_table, fails, 16, 48});
  } else if (paths_.by_distance) {
    const bool has_quick_screen = !is_integer && plan.format.bytes == 2;
    const bool sorts = fails && is_integer;  // That is cheaper than to judge even one lane.
    steps_.push_back({&Rungs::by_distance, sorts, sorts ? 0 : 8, has_quick_screen ? 12 : 24});
  }
  // For a report the screen is nearly as quick with AVX2, and quicker with other vectors.
  const bool is_report = plan.request.goal == Goal::kReport;
  if (paths_.by_rounded_reference && (!is_report || kernels.vector_bytes == 32)) {
    const int few = is_report ? 2 : 16;
    steps_.push_back({&Rungs::by_rounded_reference, false, few, 2 * few});
  }
  if (paths_.by_parts)
    steps_.push_back({&Rungs::by_parts, false, 32, paths_.by_rough_moduli ? 40 : 96});
  if (paths_.by_rough_moduli) steps_.push_back({&Rungs::by_rough_moduli, fails, 8, 96});
  if (paths_.by_screen) {
    steps_.push_back({&Rungs::by_screen, fails, 8, 96, rungs_.is_ulp_with_a_floor(rule_)});
  }
  // Any lane that the last rung settles is worth it.
  if (!plan.complex()) steps_.push_back({&Rungs::in_float64, fails, 32, kBlockLanes});
}

int Ladder::settle() {
  in_doubt_ = reader_.selected();
  doubts_ = reader_.selected_count();
  tried_non_finite_ = false;
  if (std::exchange(was_all_non_finite_, false)) {
    settle_non_finite();
    if (was_all_non_finite_) return doubts_;
  }
  climb_from(steps_.data());
  return doubts_;
}

int Ladder::settle_rest(int doubts) {
  doubts_ = doubts;
  tried_non_finite_ = false;
  Rung& rung = *last_rung_;
  if (!rung.backoff.record(follow_up(rung))) climb_from(&rung + 1);
  return doubts_;
}

void Ladder::climb_from(Rung* first) {
  for (Rung& rung : std::span(first, steps_.data() + steps_.size())) {
    if (rung.backoff.succeeds([&] { return climb(rung); })) break;
  }
}

inline bool Ladder::is_one_call(const Rung& rung) const {
  return rung.takes_whole_rule || (rule_.members.empty() && !rule_.rule->bitwise);
}

inline Sorted Ladder::run(const Rung& rung, const Bar* bar) {
  return is_one_call(rung) ? (rungs_.*rung.sort)(rule_, bar) : sort_members(rung.sort, rule_, bar);
}

inline void Ladder::settle_passes(const Rung& rung) {
  doubts_ = kernels_.remove(run(rung, nullptr).passes, in_doubt_);
}

// Failures need only be counted once the first mismatch and a full list of the worst are known.
// Until then there is no bar.
inline std::optional<Bar> Ladder::bar_for(const Rung& rung) {
  const Rank* rank = tally_.rank_to_beat();
  if (!rung.finds_failures || !rank || tally_.first->rank.index > reader_.lowest_index()) {
    return std::nullopt;
  }
  const Bar bar{*rank, rank->index < reader_.lowest_index()};
  rungs_.watch_bar(bar);
  return bar;
}

inline void Ladder::count_failures(Rung& rung, const LaneSet& failed, int count) {
  // With fewer failures in a block than half of `few`, it is cheaper to judge them.
  constexpr int kMostDue = 32, kQuietBlocks = 12;
  const int gain = rung.few == 0 ? count * kQuietBlocks - 1 : count - std::min(rung.few / 2, 4);
  recorder_.count_mismatches(failed, count);
  rung.failures_due = std::clamp(rung.failures_due + gain, 0, kMostDue);
}

// Does nothing and returns false if there is no bar.
inline bool Ladder::settle_both_ways(Rung& rung) {
  const std::optional<Bar> bar = bar_for(rung);
  if (!bar) return false;
  Sorted sorted = run(rung, &*bar);
  const auto [left, failures] = kernels_.remove_sorted(sorted, in_doubt_);
  doubts_ = left;
  count_failures(rung, sorted.failures, failures);
  return true;
}

// Returns whether the rung left too few lanes for the next to be worth its cost.
inline bool Ladder::climb(Rung& rung) {
  last_rung_ = &rung;
  sought_failures_ = rung.failures_due > 0 && settle_both_ways(rung);
  if (!sought_failures_) settle_passes(rung);
  return follow_up(rung);
}

// The rest of climb(), after the rung's first pass over the block.
bool Ladder::follow_up(Rung& rung) {
  if (doubts_ <= rung.few) return true;
  settle_non_finite();
  if (doubts_ <= rung.few) return true;

  // Either way of seeking finds some lanes that the other does not.
  rung.second_try.succeeds([&] {
    const int before = doubts_;
    sought_failures_ ? settle_passes(rung) : void(settle_both_ways(rung));
    return before - doubts_ > std::min(rung.few / 2, 4);
  });
  if (doubts_ <= rung.enough) return true;
  rung.second_try = {};
  if (rung.sort == &Rungs::by_screen || rung.sort == &Rungs::by_parts ||
      rung.sort == &Rungs::by_rough_moduli) {
    rungs_.choose_refinements_again();
  }
  return false;
}

// A mismatch ranks by the member that it misses by the least under kAny, and by the most under
// kAll. So one member must keep it below the bar under kAny, and each that it fails under kAll.
Sorted Ladder::sort_members(Rungs::Sort sort, const RuleNode& node, const Bar* bar) {
  if (node.members.empty()) return node.rule->bitwise ? Sorted{} : (rungs_.*sort)(node, bar);
  if (node.rule->join == Rule::Join::kAll) {
    LaneSet passes = ~LaneSet{}, settled = ~LaneSet{};
    for (const RuleNode& member : node.members) {
      const Sorted found = sort_members(sort, member, bar);
      passes = passes & found.passes;
      settled = settled & (found.passes | found.failures);
    }
    return {passes, settled & ~passes};
  }
  if (!bar) return {passes_of_any(sort, node), {}};

  // Near zero only a floor keeps the ratio of an error to its allowance small.
  const RuleNode& ranking = *std::ranges::max_element(
      node.members, {}, [](const RuleNode& x) { return x.applied.params.absolute; });
  const Bar above_all_finite{{.finite = false, .index = 0}, true};
  Sorted sorted{{}, ~LaneSet{}};
  for (const RuleNode& member : node.members) {
    const Bar* own_bar = &member == &ranking ? bar : &above_all_finite;
    const Sorted found = sort_members(sort, member, own_bar);
    sorted = {sorted.passes | found.passes, sorted.failures & found.failures};
    if (!any(in_doubt_ & ~sorted.passes)) break;
  }
  return sorted;
}

LaneSet Ladder::passes_of_any(Rungs::Sort sort, const RuleNode& node) {
  LaneSet passes = sort_members(sort, node.members[0], nullptr).passes;
  const LaneSet left = in_doubt_ & ~passes;
  if (!any(left)) return passes;
  last_rung_->later_members.succeeds([&] {
    for (const RuleNode& member : std::span(node.members).subspan(1)) {
      passes = passes | sort_members(sort, member, nullptr).passes;
    }
    return any(left & passes);
  });
  return passes;
}

// Non-finite mismatches outrank all others, and among themselves the earliest do.
bool Ladder::only_counts_non_finite() const {
  const Rank* bar = tally_.rank_to_beat();
  return paths_.non_finite->fails_up_to >= 0 && bar && !bar->finite &&
         bar->index < reader_.lowest_index();
}

void Ladder::settle_non_finite() {
  if (!paths_.non_finite || std::exchange(tried_non_finite_, true)) return;
  non_finite_.succeeds([&] {
    const bool counts_failures = only_counts_non_finite();
    const int before = doubts_;
    if (!counts_failures || !lone_nans_.succeeds([&] { return fail_lone_nans(); })) {
      settle_any_non_finite(counts_failures);
    }
    was_all_non_finite_ = before - doubts_ == reader_.selected_count();
    return doubts_ < before;
  });
}

inline void Ladder::count_nans(const LaneSet& failed, int count) {
  recorder_.count_nan_mismatches(failed, count);
  are_nans_due_ = count > 0;
}

// The usual fault: NaNs against ordinary references. Returns false if the block has more to it.
bool Ladder::find_lone_nans(LaneSet& nans) const {
  if (is_complex_) return false;
  const FastPaths::NonFinite& codes = *paths_.non_finite;
  const NanLimits limits{reader_.actual().element_bytes(), reader_.expected().element_bytes(),
                         codes.actual.largest, codes.actual.infinity, codes.fails_up_to};
  return kernels_.find_lone_nans(limits, reader_.codes(), reader_.words(), nans);
}

bool Ladder::fail_lone_nans() {
  LaneSet nans;
  if (!find_lone_nans(nans)) return false;
  const LaneSet failed = in_doubt_ & nans;
  const int before = std::exchange(doubts_, kernels_.remove(nans, in_doubt_));
  count_nans(failed, before - doubts_);
  return true;
}

void Ladder::settle_any_non_finite(bool counts_failures) {
  const FastPaths::NonFinite& limits = *paths_.non_finite;
  const LaneSet nan = in_doubt_ & reader_.actual_above(limits.actual.infinity);
  if (counts_failures) {
    const LaneSet non_finite =
        any(in_doubt_ & ~nan) ? in_doubt_ & reader_.actual_above(limits.actual.largest) : nan;
    const LaneSet failed = non_finite & ~reader_.expected_above(limits.fails_up_to);
    recorder_.count_non_finite_mismatches(failed, failed & nan);
    doubts_ = kernels_.remove(failed, in_doubt_);
  }
  if (limits.nan_pairs_pass && any(nan & in_doubt_)) {
    doubts_ = kernels_.remove(nan & reader_.expected_above(limits.expected.infinity), in_doubt_);
  }
}

// The rung that settle() would try first, unless that one decodes.
inline Ladder::Rung* Ladder::choose_rung_for_run(int blocks) {
  for (Rung& rung : steps_) {
    if (rung.backoff.skips(blocks)) continue;
    const bool reads_codes =
        rung.sort != &Rungs::in_float64 || (paths_.in_float64 && paths_.stays_in_range);
    return reads_codes ? last_rung_ = &rung : nullptr;
  }
  return nullptr;
}

inline int Ladder::pass_whole(const Rung& rung, const BlockReader::Run& blocks) {
  if (const CodeLimits* limits = rung.sort == &Rungs::by_distance ? distance_limits() : nullptr) {
    const auto are_all_near = [&] {
      if (!needs_sums_ && blocks.is_dense) reader_.prefetch_both(prefetch_distance.undecoded);
      return kernels_.all_by_distance(*limits, reader_.codes(), reader_.words() * limits->bytes);
    };
    if (near_throughout_.succeeds(are_all_near)) return 0;
  }
  const Sorted sorted = run(rung, nullptr);
  return sorted.is_complete ? 0 : kernels_.remove(sorted.passes, in_doubt_);
}

inline Counts Ladder::remove_sorted(Sorted& sorted) {
  return sorted.is_complete && !has_masks_ ? Counts{0, sorted.failure_count}
                                           : kernels_.remove_sorted(sorted, in_doubt_);
}

inline int Ladder::sort_whole(Rung& rung, const Bar& bar) {
  Sorted sorted = run(rung, &bar);
  const auto [left, failures] = remove_sorted(sorted);
  count_failures(rung, sorted.failures, failures);
  return left;
}

inline int Ladder::pass_whole_beside_nans() {
  Sorted sorted = rungs_.by_screen_beside_nans(rule_);
  const auto [left, nans] = remove_sorted(sorted);
  count_nans(sorted.failures, nans);
  return left;
}

// Adds a block's sums, where it can by a loop that also finds whether all its lanes pass.
inline Summed::Outcome Ladder::add_whole(const Rungs::ReadySummingScreen& screen) {
  if (screen.beside_nans && blocks_beside_nans_ > 0) return add_whole_beside_nans(screen);
  if (screen.run && !passes_while_adding_.skips()) {
    const Summed::Outcome outcome = recorder_.record_whole_sums(screen.run, *screen.limits).outcome;
    if (outcome != Summed::kNothing) {
      passes_while_adding_.record(outcome == Summed::kPasses);
      return outcome;
    }
  }
  const bool has_second_loop = !paths_.finite_pairs_pass;
  if (has_second_loop) reader_.prefetch_actual_alone();
  const bool is_added = recorder_.record_whole_sums();
  if (has_second_loop) reader_.prefetch_expected_alone();
  if (is_added) return Summed::kDoubts;
  return screen.beside_nans ? add_whole_beside_nans(screen) : Summed::kNothing;
}

Summed::Outcome Ladder::add_whole_beside_nans(const Rungs::ReadySummingScreen& screen) {
  constexpr int kQuietBlocks = 3;  // This loop takes about half as long again.
  const auto [outcome, nans] = recorder_.record_whole_sums(screen.beside_nans, *screen.limits);
  blocks_beside_nans_ = nans > 0 ? kQuietBlocks : std::max(blocks_beside_nans_ - 1, 0);
  if (outcome == Summed::kPasses) recorder_.count_nan_mismatches(kNoLanes, nans);
  return outcome;
}

// Returns the first block that has anything but NaNs against ordinary references.
std::int64_t Ladder::fail_blocks_of_nans(const BlockReader::Run& run, std::int64_t block) {
  if (needs_marks_ || has_masks_ || !only_counts_non_finite()) return block;
  for (; block < run.blocks; ++block) {
    reader_.point_at(run, block);
    LaneSet nans;
    if (!find_lone_nans(nans) || kernels_.count(nans) < run.lanes) break;
    count_nans(kNoLanes, run.lanes);
  }
  return block;
}

Ladder::Stop Ladder::settle_run(const BlockReader::Run& run, std::int64_t first) {
  if (was_all_non_finite_ && !paths_.finite_pairs_pass) return {fail_blocks_of_nans(run, first), 0};
  const int blocks_before = std::exchange(blocks_since_choice_, 0);
  Rung* const rung = paths_.finite_pairs_pass ? nullptr : choose_rung_for_run(blocks_before);
  if (!rung && !paths_.finite_pairs_pass) return {first, 0};
  const bool seeks_failures =
      rung && rung->failures_due > 0 && !needs_marks_;  // Marks need a block.
  const std::optional<Bar> bar = seeks_failures ? bar_for(*rung) : std::nullopt;
  sought_failures_ = bar.has_value();

  const bool screens = rung && !bar && is_one_call(*rung) &&
                       rung->sort == (is_complex_ ? &Rungs::by_parts : &Rungs::by_screen);
  const bool may_screen =
      screens || (rung && !bar && is_one_call(*rung) && paths_.by_screen && !is_complex_);
  const bool counts_nans = paths_.non_finite && !needs_marks_ && only_counts_non_finite();
  const bool seeks_nans =
      screens && !is_complex_ && are_nans_due_ && counts_nans && rungs_.screens_nans(rule_);
  const auto summing_screen =
      needs_sums_ && may_screen ? rungs_.summing_screen(rule_, screens, counts_nans, blocks_before)
                                : Rungs::ReadySummingScreen{};
  const auto block_screen =
      screens && !needs_sums_ ? rungs_.block_screen(rule_) : Rungs::ReadyBlockScreen{};
  const auto passes_block = [&] {
    return block_screen.run(*block_screen.limits, reader_.codes(), reader_.words_of_codes());
  };
  const IntegerFailureLimits* const integer_limits =
      bar && rung->sort == &Rungs::by_distance && is_one_call(*rung) && !has_masks_
          ? rungs_.distance_limits(rule_, *bar)
          : nullptr;
  const auto counts_block = [&] {
    const int count = kernels_.count_by_distance(*integer_limits, reader_.codes(), reader_.words());
    if (count >= 0) count_failures(*rung, kNoLanes, count);
    return count >= 0;
  };

  const LaneSet lanes = first_lanes(run.lanes);
  for (std::int64_t block = first; block < run.blocks; ++block) {
    if (!reader_.select_in(run, block)) continue;
    reader_.point_at(run, block);
    blocks_since_choice_ += rung != nullptr;
    const Summed::Outcome summed = needs_sums_ ? add_whole(summing_screen) : Summed::kDoubts;
    if (summed == Summed::kNothing) return {block, 0};
    if (summed == Summed::kPasses || !rung) continue;
    if (block_screen.run && passes_throughout_.succeeds(passes_block)) continue;
    if (integer_limits && counts_throughout_.succeeds(counts_block)) continue;
    in_doubt_ = has_masks_ ? reader_.selected() : lanes;
    const int doubts = bar                           ? sort_whole(*rung, *bar)
                       : seeks_nans && are_nans_due_ ? pass_whole_beside_nans()
                                                     : pass_whole(*rung, run);
    if (doubts > 0) return {block, doubts};
  }
  return {run.blocks, 0};
}

}  // namespace ulpcheck
