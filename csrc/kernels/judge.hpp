// The exact verdicts of a block: the one definition of every rule.
#pragma once

#include "kernels/tosa.hpp"
#include "kernels/verdict.hpp"

namespace ulpcheck {
namespace {

template <Formula kFormula>
[[gnu::always_inline]] inline Verdict judge_vector(const Criterion& criterion, const Pair& pair,
                                                   const double* bounds, int lane) {
  const Tolerance& tolerance = criterion.tolerance;
  if constexpr (kFormula == Formula::kUlp) {
    const Mask bounded = has_a_bound(criterion, pair.expected);
    const Doubles unit = ulp_at(criterion.precision, pair.expected);
    return judge_interval(criterion, pair, select(bounded, tolerance.ulps_toward * unit, 0.0),
                          select(bounded, tolerance.ulps_away * unit, 0.0));
  } else if constexpr (kFormula == Formula::kAbsError) {
    const Doubles allowance =
        abs_error_allowance(criterion, abs(pair.expected), load(bounds + lane));
    const Doubles bound = select(has_a_bound(criterion, pair.expected), allowance, 0.0);
    return judge_interval(criterion, pair, bound, bound);
  } else if constexpr (kFormula == Formula::kClose) {
    return judge_difference(tolerance, pair, close_allowance(tolerance, abs(pair.expected)));
  } else if constexpr (kFormula == Formula::kPerElement) {
    return judge_difference(tolerance, pair, abs(load(bounds + lane)));  // -0 is a valid bound.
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
