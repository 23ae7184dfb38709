// The exact verdicts of a block.
#pragma once

#include "kernels/rules.hpp"
#include "kernels/tosa.hpp"

namespace ulpcheck {
namespace {

template <Formula kFormula>
[[gnu::always_inline]] inline LaneVerdict judge_vector(const AppliedRule& applied, const Pair& pair,
                                                       const double* bounds, long lane) {
  if constexpr (kFormula < kFirstTosaFormula) {
    return judge_general<kFormula>(applied, pair,
                                   reads_bounds(kFormula) ? load(bounds + lane) : 0.0);
  } else {
    return judge_tosa<kFormula>(applied, pair, load_bound(bounds, lane));
  }
}

// With kSubtracts the pairs come without their differences, as nearly all do.
template <Formula kFormula, bool kSubtracts>
void judge_by(const AppliedRule applied, const Pairs given, const double* bounds, int words,
              BlockVerdicts& verdicts) {
  const Pairs pairs = kSubtracts ? Pairs{given.actual, given.expected} : given;
  verdicts.passed = verdicts.passed_if_flushing = verdicts.unproven = {};
  constexpr int kStep = kSubtracts ? 4 * kLanes : 8;
  Doubles total = 0.0;  // Of the differences. It is finite only if all the values are.
  for (long step = 0; step < words * kWordLanes; step += kStep) {
    std::uint64_t passed = 0, flushed = 0, unproven = 0;
    Doubles errors = 0.0;
#pragma GCC unroll 4
    for (int i = 0; i < kStep; i += kLanes) {
      const long lane = step + i;
      const Pair pair = load_pair(pairs, lane);
      const LaneVerdict verdict = judge_vector<kFormula>(applied, pair, bounds, lane);
      store(verdicts.error + lane, abs(pair.difference));
      errors = i == 0 ? pair.difference : errors + pair.difference;
      store(verdicts.allowed + lane, verdict.allowed);
      passed |= simd::to_bits(verdict.passed.raw) << i;
      flushed |= simd::to_bits(verdict.flushed.raw) << i;
      unproven |= simd::to_bits(verdict.unproven.raw) << i;
    }
    total = total + errors;
    store_step<kStep>(verdicts.passed, step, passed);
    store_step<kStep>(verdicts.passed_if_flushing, step, passed | flushed);
    if constexpr (kFormula >= kFirstTosaFormula)
      store_step<kStep>(verdicts.unproven, step, unproven);
  }
  verdicts.is_surely_finite = kSubtracts && all(is_finite(total));
}

void judge(const AppliedRule& applied, const Pairs& pairs, const double* bounds, int words,
           BlockVerdicts& verdicts) {
  const auto run =
      for_formula<Formula::kUlp, kLastFormula>(applied.params.formula, [&]<Formula kFormula>() {
        return pairs.difference ? judge_by<kFormula, false> : judge_by<kFormula, true>;
      });
  run(applied, pairs, bounds, words, verdicts);
}

}  // namespace
}  // namespace ulpcheck
