// Runs a rule, joined or not, over the block that a reader holds.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "engine/block_reader.hpp"
#include "engine/plan.hpp"
#include "result/rank.hpp"

namespace ulpcheck {

class Evaluator {
 public:
  Evaluator(const Plan& plan, const Kernels& kernels, BlockReader& reader)
      : plan_(plan), kernels_(kernels), reader_(reader), safe_limits_(plan.single_rules) {}

  // The lanes that surely pass `node`, and raise none of the maxima that were last set.
  LaneSet prefilter(const RuleNode& node);

  void set_maxima(const Maxima& maxima);

  // The lanes that surely fail the single rule `node`, rank below `bar`, and raise no maximum.
  LaneSet find_sure_failures(const RuleNode& node, const Rank* bar);

  // The exact verdicts, valid until the next call.
  const BlockVerdicts& judge(const RuleNode& node) { return judge(node, 0); }

  const SafeLimits& safe_limits(const RuleNode& node);
  const Float32Limits& float32_limits();  // Requires Plan::prefilters_in_float32.

 private:
  // Each of these leaves its result in scratch(level), and may use the levels above.
  BlockVerdicts& judge(const RuleNode& node, int level);
  BlockVerdicts& judge_complex(const RuleNode& node, int level);
  BlockVerdicts& judge_pairs(const RuleNode& node, const Pairs& pairs, int level);

  void join(Rule::Join how, const BlockVerdicts& other, BlockVerdicts& into) const;
  const double* bounds(const RuleNode& node) const;
  BlockVerdicts& scratch(int level);

  const Plan& plan_;
  const Kernels& kernels_;
  BlockReader& reader_;
  Maxima maxima_;
  std::vector<std::optional<SafeLimits>> safe_limits_;  // By RuleNode::number; made lazily.
  std::optional<Float32Limits> float32_limits_;
  std::optional<FailureLimits> failure_limits_;
  std::vector<std::unique_ptr<BlockVerdicts>> scratch_;
};

}  // namespace ulpcheck
