// Sorts lanes in float32 by the simplest limits that usually do, at half the cost of prefilter_f32.
// engine/fast_paths/coarse_limits.cpp proves the limits. `absolute` is finite, which keeps
// out infinities and NaNs.
#pragma once

#include "kernels/floats.hpp"
#include "kernels/stream.hpp"

namespace ulpcheck {
namespace {

// Floats that are not negative sort as their bits do, and CPUs have more units for integers. A NaN
// then sorts above every number.
inline Words least(Words x, Words y) {
  const UnsignedWords first = UnsignedWords(x), second = UnsignedWords(y);
  return Words(first < second ? first : second);
}
inline Words limit_at(Line line, Floats size) {
  const Words bits = words_of(at(line, size));
  return bits > 0 ? bits : 0;
}

// Each limit less the error is negative where the error is above it.
template <CoarseLimits::Terms kTerms, Encoding kActual, Encoding kExpected>
LaneSet sort_by(const CoarseLimits& given, const Codes& block, int words, LaneSet* failures) {
  using enum CoarseLimits::Terms;
  const CoarseLimits limits = given;
  const Codes codes = block;
  LaneSet passes{};
  for (long step = 0; step < words * kWordLanes; step += kStepLanes) {
    Words may_fail[kStepLanes / kFloatLanes], fails[kStepLanes / kFloatLanes];
#pragma GCC unroll 16
    for (int i = 0; i < kStepLanes / kFloatLanes; ++i) {
      const Floats expected = stream_floats<kExpected>(codes.expected, step, i * kFloatLanes);
      const Floats actual = stream_floats<kActual>(codes.actual, step, i * kFloatLanes);
      const Words error = words_of(abs(actual - expected));
      const Floats size = as_floats(words_of(expected) & limits.size_bits);

      const Words quiet = least(words_of(binade(expected) * limits.per_binade),
                                words_of(repeated(limits.absolute)));
      may_fail[i] =
          (kTerms == kQuiet ? quiet : least(quiet, limit_at(limits.passing, size))) - error;
      if constexpr (kTerms == kFailures) {
        const Words notable = least(quiet, limit_at(limits.ordinary, size)) - error;
        fails[i] = (words_of(at(limits.failing, size)) < error) & ~notable;
      }
    }
    store_step(passes, step, ~step_bits<kStepLanes>(may_fail));
    if constexpr (kTerms == kFailures) store_step(*failures, step, step_bits<kStepLanes>(fails));
  }
  return passes;
}

SortCoarsely coarse_sorter(CoarseLimits::Terms terms, const Codes& codes) {
  return for_narrow_pair(codes, [&]<Encoding kActual, Encoding kExpected>() {
    using enum CoarseLimits::Terms;
    return terms == kQuiet     ? sort_by<kQuiet, kActual, kExpected>
           : terms == kPassing ? sort_by<kPassing, kActual, kExpected>
                               : sort_by<kFailures, kActual, kExpected>;
  });
}

}  // namespace
}  // namespace ulpcheck
