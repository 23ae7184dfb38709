// The exact judge: runs a rule, joined or not, over the block that a reader holds.
#pragma once

#include <memory>
#include <vector>

#include "engine/block_reader.hpp"
#include "engine/plan.hpp"

namespace ulpcheck {

class Evaluator {
 public:
  Evaluator(const Plan& plan, const Kernels& kernels, BlockReader& reader)
      : plan_(plan), kernels_(kernels), reader_(reader) {}

  // The exact verdicts, valid until the next call.
  const BlockVerdicts& judge(const RuleNode& node) { return judge(node, 0); }

 private:
  // Each of these leaves its result in scratch(level), and may use the levels above.
  BlockVerdicts& judge(const RuleNode& node, int level);
  BlockVerdicts& judge_complex(const RuleNode& node, int level);
  BlockVerdicts& judge_pairs(const RuleNode& node, const Pairs& pairs, int level);
  BlockVerdicts& judge_sum(const RuleNode& node, const Pairs& pairs, int level);

  void join(Rule::Join how, const BlockVerdicts& other, BlockVerdicts& into) const;
  BlockVerdicts& scratch(int level);

  const Plan& plan_;
  const Kernels& kernels_;
  BlockReader& reader_;
  std::vector<std::unique_ptr<BlockVerdicts>> scratch_;
};

}  // namespace ulpcheck
