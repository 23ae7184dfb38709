// The exact verdicts of a block.
#pragma once

#include "kernels/tosa.hpp"
#include "kernels/verdict.hpp"

namespace ulpcheck {
namespace {

template <Formula kFormula>
[[gnu::always_inline]] inline Verdict judge_vector(const Criterion& criterion, const Pair& pair,
                                                   const double* bounds, int lane) {
  if constexpr (kFormula < kFirstTosaFormula) {
    return judge_general<kFormula>(criterion, pair,
                                   reads_bounds(kFormula) ? load(bounds + lane) : 0.0);
  } else {
    return judge_tosa<kFormula>(criterion, pair, load_bound(bounds, lane));
  }
}

template <Formula kFormula>
void judge_by(const Criterion criterion, const Pairs pairs, const double* bounds, int words,
              Verdicts& verdicts) {
  verdicts.passed = verdicts.passed_if_flushing = verdicts.unproven = {};
  for (int word = 0; word < words; ++word) {
    std::uint64_t passed = 0, flushed = 0, unproven = 0;
    for (int i = 0; i < kWordLanes; i += kLanes) {
      const int lane = word * kWordLanes + i;
      const Pair pair = load_pair(pairs, lane);
      const Verdict verdict = judge_vector<kFormula>(criterion, pair, bounds, lane);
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

void judge(const Criterion& criterion, const Pairs& pairs, const double* bounds, int words,
           Verdicts& verdicts) {
  const auto run = for_formula<Formula::kUlp, kLastFormula>(
      criterion.tolerance.formula, []<Formula kFormula>() { return judge_by<kFormula>; });
  run(criterion, pairs, bounds, words, verdicts);
}

}  // namespace
}  // namespace ulpcheck
