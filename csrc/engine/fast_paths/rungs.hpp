// Runs the kernel of each fast path on the reader's block, and keeps the limits that it needs.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "engine/block_reader.hpp"
#include "engine/fast_paths/limits.hpp"
#include "engine/fast_paths/refinements.hpp"

namespace ulpcheck {

class Rungs {
 public:
  Rungs(const Plan& plan, const Kernels& kernels, BlockReader& reader);

  // An error that equals a maximum is left to the judge if it may have a lower index. In C order it
  // never has.
  void watch_ties() {
    const unsigned ties = peaks_.open_ties(reader_.lowest_index());
    limits_ = &limits_by_ties_[ties];
    if (!limits_->passes.empty()) return;
    limits_->maxima = just_below(peaks_, ties);
    limits_->passes.resize(plan_.single_rules);
  }

  // Call this before a rung gets a bar.
  void watch_bar(const Bar& bar) {
    if (limits_->bar_wins_ties == bar.wins_ties && !limits_->failures.empty()) return;
    limits_->bar_wins_ties = bar.wins_ties;
    limits_->failures.assign(plan_.single_rules, {});
  }

  void update_limits(const Peaks& peaks, const Rank* bar);
  void choose_refinements_again();

  // Each takes a single rule, and settles nothing for one that it does not cover. With no bar it
  // finds only passes. by_screen also takes a rule for which is_ulp_with_a_floor holds.
  using Sort = Sorted (Rungs::*)(const RuleNode&, const Bar*);
  Sorted by_distance(const RuleNode& node, const Bar* bar);
  Sorted by_table(const RuleNode& node, const Bar* bar) { return look_up(node, bar, false); }
  Sorted by_wide_table(const RuleNode& node, const Bar* bar) { return look_up(node, bar, true); }
  Sorted by_rounded_reference(const RuleNode& node, const Bar*);
  Sorted by_parts(const RuleNode& node, const Bar*);
  Sorted by_rough_moduli(const RuleNode& node, const Bar* bar);
  Sorted by_screen(const RuleNode& node, const Bar* bar);
  Sorted in_float64(const RuleNode& node, const Bar* bar);

  // As by_screen with no bar, but the failures are the NaNs against ordinary references. It needs
  // screens_nans().
  Sorted by_screen_beside_nans(const RuleNode& node);
  bool screens_nans(const RuleNode& node);

  // A quicker by_screen, or by_parts for complex numbers, for blocks that pass throughout. It is
  // valid until the limits change.
  struct ReadyBlockScreen {
    const ScreenLimits* limits;
    BlockScreen run;  // Null if there is none for the refinements that by_screen has chosen.
  };
  ReadyBlockScreen block_screen(const RuleNode& node);

  // A loop that takes a block's sums too. It has the refinements that by_screen has chosen, if it
  // has been used, as for the last `blocks`. It is valid until the limits change.
  struct ReadySummingScreen {
    const ScreenLimits* limits;
    SummingScreen run, beside_nans;  // Each is null if there is none.
  };
  ReadySummingScreen summing_screen(const RuleNode& node, bool is_refined, bool counts_nans,
                                    int blocks);

  bool is_ulp_with_a_floor(const RuleNode& node) const;
  // For the codes as they are stored, or null.
  const CodeLimits* distance_limits(const RuleNode& node) {
    return paths_.common_integer ? nullptr : pass_limits_in_codes(node);
  }
  const IntegerFailureLimits* distance_limits(const RuleNode& node, const Bar& bar) {
    return paths_.common_integer ? nullptr : failure_limits_in_codes(node, bar);
  }
  const SafeLimits& safe_limits(const RuleNode& node);

 private:
  struct ReadyScreen {
    ScreenLimits limits;
    Screen run;      // Null if the screen does not cover the rule.
    unsigned cheap;  // The refinements with which it still has a loop for whole blocks.
  };

  // Made when first needed, from the tally as it then is.
  struct PassLimits {
    std::optional<CodeLimits> codes;
    std::optional<ByteLimits> bytes;
    std::optional<ReadyScreen> screen, beside_nans, parts, rough;
    std::optional<std::optional<Float32Limits>> float32;
    std::optional<SafeLimits> float64;
  };
  struct SureFailureLimits {
    std::optional<std::optional<IntegerFailureLimits>> integers;
    std::optional<ByteFailureLimits> bytes;
    std::optional<ReadyScreen> screen, rough;
    std::optional<FailureLimits> float64;
  };

  struct Limits {
    Maxima maxima;                            // Those that no settled lane may exceed.
    std::vector<PassLimits> passes;           // By RuleNode::number. Empty if `maxima` is stale.
    std::vector<SureFailureLimits> failures;  // Empty until a rung has a bar.
    bool bar_wins_ties = false;               // Of the bar that `failures` were made for.
  };

  struct Choices {
    Refinements passes, failures, parts, rough;
  };

  bool has_scalar_limits(const RuleNode& node) const;
  const Format& format_for_distance() const;
  Codes codes_for_distance();
  const CodeLimits* pass_limits_in_codes(const RuleNode& node);
  const IntegerFailureLimits* failure_limits_in_codes(const RuleNode& node, const Bar& bar);
  Sorted look_up(const RuleNode& node, const Bar* bar, bool is_wide);
  ReadyScreen make_screen(const RuleNode& node, Screened numbers, const Bar* bar) const;
  const ReadyScreen& screen_for_passes(const RuleNode& node);
  const ReadyScreen& screen_for_parts(const RuleNode& node);
  std::pair<const ReadyScreen&, Refinements&> screen_of_real_numbers(const RuleNode& node);
  Sorted screen(const ReadyScreen& ready, Refinements& refinements, const Codes& codes, int words);
  std::optional<Codes> float64_codes();

  const Plan& plan_;
  const FastPaths& paths_;
  const Kernels& kernels_;
  BlockReader& reader_;

  std::vector<Choices> choices_;  // By RuleNode::number.
  std::optional<Rank> bar_;
  Peaks peaks_;                              // Those that the limits were made for.
  Limits limits_by_ties_[1 << kErrorKinds];  // By Peaks::open_ties().
  Limits* limits_;                           // Those for the reader's block.
  alignas(64) std::byte widened_[2][kBlockLanes * sizeof(std::int64_t)];
};

}  // namespace ulpcheck
