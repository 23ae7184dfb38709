// Takes a block through the fast paths, narrowest lanes first, until few lanes are left in doubt.
#pragma once

#include <optional>
#include <vector>

#include "engine/block_reader.hpp"
#include "engine/fast_paths/backoff.hpp"
#include "engine/fast_paths/limits.hpp"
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

  // Whether the whole block passes on the rung that the last one ended on. It needs only its codes.
  bool passes_like_the_last();

  // The limits of the first rung, if they alone can pass a lane. Otherwise null.
  const CodeLimits* distance_limits();

  // Call this for each block or run, before any function that settles lanes. An error that equals
  // a maximum is left to the judge if it may have a lower index. In C order it never has.
  void watch_ties() {
    const unsigned ties = peaks_.open_ties(reader_.lowest_index());
    limits_ = &limits_by_ties_[ties];
    if (!limits_->passes.empty()) return;
    limits_->maxima = just_below(peaks_, ties);
    limits_->passes.resize(plan_.single_rules);
  }

  // Call this when the tally's maxima or worst mismatches may have changed.
  void forget_limits();

  const SafeLimits& safe_limits(const RuleNode& node);

 private:
  // One way to settle lanes. Going on from it is worth the cost if more than `few` are left.
  struct Rung {
    int few;
    Backoff backoff = {};
    bool expects_failures = false;  // Then it sorts at once, and does not first seek the passes.
  };

  struct Coarse {
    CoarseLimits limits;
    SortCoarsely sort;
  };

  // Made when first needed, from the tally as it then is.
  struct PassLimits {
    std::optional<CodeLimits> codes;
    std::optional<ByteLimits> bytes;
    std::optional<Coarse> coarse;
    std::optional<Float32Limits> float32;
    std::optional<SafeLimits> float64;
    std::optional<ComplexLimits> complex;
  };
  struct SureFailureLimits {
    std::optional<std::optional<IntegerFailureLimits>> integers;
    std::optional<Coarse> coarse;
    std::optional<Float32FailureLimits> float32;
    std::optional<FailureLimits> float64;
  };

  struct Limits {
    Maxima maxima;                            // Those that no settled lane may exceed.
    std::vector<PassLimits> passes;           // By RuleNode::number. Empty if `maxima` is stale.
    std::vector<SureFailureLimits> failures;  // Empty until a rung sorts.
    bool bar_wins_ties = false;               // Of the bar that `failures` were made for.
  };

  using FindPasses = LaneSet (Ladder::*)(const RuleNode&);
  using Sort = Sorted (Ladder::*)(const RuleNode&, const Bar&);

  template <FindPasses find_passes, Sort sort>
  bool climb(Rung& rung);
  template <FindPasses find_passes>
  LaneSet passes_of(const RuleNode& node);
  template <FindPasses find_passes>
  LaneSet passes_of_members(const RuleNode& node);
  void remove(const LaneSet& settled);
  std::optional<int> settle_both_ways(Sort sort);
  Sorted sort_members(Sort sort, const RuleNode& node, const Bar& bar);
  void settle_non_finite();

  // Each takes a single rule, and finds nothing for one that it does not cover.
  LaneSet passes_by_distance(const RuleNode& node);
  LaneSet passes_by_table(const RuleNode& node);
  LaneSet passes_coarsely(const RuleNode& node);
  LaneSet passes_in_float32(const RuleNode& node);
  LaneSet passes_in_float64(const RuleNode& node);
  LaneSet passes_as_complex(const RuleNode& node);
  Sorted sort_by_distance(const RuleNode& node, const Bar& bar);
  Sorted sort_coarsely(const RuleNode& node, const Bar& bar);
  Sorted sort_in_float32(const RuleNode& node, const Bar& bar);
  Sorted sort_in_float64(const RuleNode& node, const Bar& bar);
  std::optional<Codes> float64_codes();
  const CodeLimits& code_limits(const RuleNode& node);
  bool has_scalar_limits(const RuleNode& node) const;
  Storage storage() const;
  Coarse with_kernel(const CoarseLimits& limits) const;
  template <typename Make>
  auto limits_by_parts(const RuleNode& node, Make make) const;
  template <typename Find>
  LaneSet find_by_parts(Find find) const;

  const Plan& plan_;
  const FastPaths& paths_;
  const RuleNode& rule_;
  const Kernels& kernels_;
  BlockReader& reader_;
  Recorder& recorder_;
  const Tally& tally_;

  LaneSet in_doubt_;
  int doubts_ = 0;
  Rung by_distance_{.few = 5}, by_table_{.few = 8}, coarsely_{.few = 5};
  Rung in_float32_{.few = 24}, in_float64_{.few = 32};
  Backoff non_finite_;
  bool tried_non_finite_ = false;
  bool was_all_non_finite_ = false, was_all_failures_ = false;  // Of the last block.
  FindPasses last_rung_ = nullptr;
  Peaks peaks_;                              // Those that the limits were made for.
  Limits limits_by_ties_[1 << kErrorKinds];  // By Peaks::open_ties().
  Limits* limits_;                           // Those for the reader's block.
};

}  // namespace ulpcheck
