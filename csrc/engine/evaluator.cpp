#include "engine/evaluator.hpp"

#include "kernels/lane_set.hpp"

namespace ulpcheck {
namespace {

LaneSet combine(Rule::Join how, const LaneSet& x, const LaneSet& y) {
  return how == Rule::Join::kAny ? x | y : x & y;
}

}  // namespace

BlockVerdicts& Evaluator::judge(const RuleNode& node, int level) {
  const Rule& rule = *node.rule;
  if (rule.join == Rule::Join::kAny || rule.join == Rule::Join::kAll) {
    BlockVerdicts& verdicts = judge(node.members[0], level);
    for (auto member = node.members.begin() + 1; member != node.members.end(); ++member) {
      // The rule before it judges the elements, and may pass an overflow.
      if (member->rule->whole == Rule::WholeTensor::kScatter) continue;
      join(rule.join, judge(*member, level + 1), verdicts);
    }
    return verdicts;
  }

  BlockVerdicts& verdicts =
      plan_.complex()
          ? judge_complex(node, level)
          : judge_pairs(node, rule.wrap != 0 ? reader_.wrapped(rule.wrap) : reader_.real(), level);
  if (rule.bitwise) {
    const bool comparable = same_type(plan_.actual(), plan_.expected());
    verdicts.passed = comparable ? verdicts.passed & reader_.identical_lanes() : LaneSet{};
    verdicts.passed_if_flushing = verdicts.passed;
  }
  return verdicts;
}

BlockVerdicts& Evaluator::judge_complex(const RuleNode& node, int level) {
  const bool uses_moduli = limits_the_difference(node.applied.params);
  const LaneSet& finite = reader_.all_parts_finite();
  if (uses_moduli && reader_.all_in(finite)) {
    return judge_pairs(node, reader_.moduli(), level);
  }

  BlockVerdicts& verdicts = judge_pairs(node, reader_.real(), level);
  join(Rule::Join::kAll, judge_pairs(node, reader_.imaginary(), level + 1), verdicts);
  if (uses_moduli) {
    const BlockVerdicts& whole = judge_pairs(node, reader_.moduli(), level + 1);
    kernels_.copy_lanes(whole, finite, reader_.words(), verdicts);
    verdicts.passed = (whole.passed & finite) | (verdicts.passed & ~finite);
    verdicts.passed_if_flushing = verdicts.passed;
  }
  return verdicts;
}

BlockVerdicts& Evaluator::judge_pairs(const RuleNode& node, const Pairs& pairs, int level) {
  if (!node.members.empty()) return judge_sum(node, pairs, level);
  BlockVerdicts& verdicts = scratch(level);
  kernels_.judge(node.applied, pairs, reader_.bounds(node), reader_.words(), verdicts);
  return verdicts;
}

// What passes one member passes the sum, as the fast paths assume.
BlockVerdicts& Evaluator::judge_sum(const RuleNode& node, const Pairs& pairs, int level) {
  alignas(64) double allowed[kBlockLanes] = {};
  LaneSet passed{}, passed_if_flushing{};
  for (const RuleNode& member : node.members) {
    const BlockVerdicts& found = judge_pairs(member, pairs, level);
    for (int lane = 0; lane < reader_.words() * kWordLanes; ++lane)
      allowed[lane] += found.allowed[lane];
    passed = passed | found.passed;
    passed_if_flushing = passed_if_flushing | found.passed_if_flushing;
  }
  BlockVerdicts& verdicts = scratch(level);
  kernels_.judge(node.applied, pairs, allowed, reader_.words(), verdicts);
  verdicts.passed = verdicts.passed | passed;
  verdicts.passed_if_flushing = verdicts.passed | passed_if_flushing;
  return verdicts;
}

// An element keeps the error and allowance of the member that decides it: the best under kAny, and
// the worst under kAll.
void Evaluator::join(Rule::Join how, const BlockVerdicts& other, BlockVerdicts& into) const {
  const int words = reader_.words();
  const LaneSet passed = combine(how, into.passed, other.passed);
  if (plan_.request.measures_tolerance_used || plan_.request.histogram_steps ||
      !reader_.all_in(passed)) {
    const auto does_worse = [&](const BlockVerdicts& x, const BlockVerdicts& y) {
      const LaneSet alike = (x.passed & y.passed) | (~x.passed & ~y.passed);
      return (~x.passed & y.passed) | (alike & kernels_.misses_by_more(x, y, words));
    };
    const LaneSet other_decides =
        how == Rule::Join::kAny ? does_worse(into, other) : does_worse(other, into);
    kernels_.copy_lanes(other, other_decides, words, into);
  }
  const LaneSet proven = combine(how, into.passed & ~into.unproven, other.passed & ~other.unproven);
  into.unproven = passed & ~proven;
  into.passed = passed;
  into.passed_if_flushing = combine(how, into.passed_if_flushing, other.passed_if_flushing);
}

BlockVerdicts& Evaluator::scratch(int level) {
  while (std::ssize(scratch_) <= level) scratch_.emplace_back(new BlockVerdicts);  // Not zeroed.
  return *scratch_[level];
}

}  // namespace ulpcheck
