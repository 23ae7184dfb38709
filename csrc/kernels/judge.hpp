// The exact verdicts of a block.
#pragma once

#include "kernels/rules.hpp"
#include "kernels/tosa.hpp"

namespace ulpcheck {
namespace {

template <Formula kFormula>
[[gnu::always_inline]] inline LaneVerdict judge_vector(const AppliedRule& applied, const Pair& pair,
                                                       const double* bounds, int lane) {
  if constexpr (kFormula < kFirstTosaFormula) {
    return judge_general<kFormula>(applied, pair,
                                   reads_bounds(kFormula) ? load(bounds + lane) : 0.0);
  } else {
    return judge_tosa<kFormula>(applied, pair, load_bound(bounds, lane));
  }
}

template <Formula kFormula>
void judge_by(const AppliedRule applied, const Pairs pairs, const double* bounds, int words,
              BlockVerdicts& verdicts) {
  verdicts.passed = verdicts.passed_if_flushing = verdicts.unproven = {};
  for (int word = 0; word < words; ++word) {
    std::uint64_t passed = 0, flushed = 0, unproven = 0;
#pragma GCC unroll 4
    for (int i = 0; i < kWordLanes; i += kLanes) {
      const int lane = word * kWordLanes + i;
      const Pair pair = load_pair(pairs, lane);
      const LaneVerdict verdict = judge_vector<kFormula>(applied, pair, bounds, lane);
      store(verdicts.error + lane, abs(pair.difference));
      store(verdicts.allowed + lane, verdict.allowed);
      passed |= simd::to_bits(verdict.passed.raw) << i;
      flushed |= simd::to_bits(verdict.flushed.raw) << i;
      unproven |= simd::to_bits(verdict.unproven.raw) << i;
    }
    verdicts.passed.words[word] = passed;
    verdicts.passed_if_flushing.words[word] = passed | flushed;
    verdicts.unproven.words[word] = unproven;
  }
}

void judge(const AppliedRule& applied, const Pairs& pairs, const double* bounds, int words,
           BlockVerdicts& verdicts) {
  const auto run = for_formula<Formula::kUlp, kLastFormula>(
      applied.params.formula, []<Formula kFormula>() { return judge_by<kFormula>; });
  run(applied, pairs, bounds, words, verdicts);
}

}  // namespace
}  // namespace ulpcheck
