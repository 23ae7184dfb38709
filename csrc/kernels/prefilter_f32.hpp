// Finds the lanes that surely pass or surely fail, in float32 for twice the lanes of prefilter_f64.
// engine/fast_paths/float32_limits.cpp proves the limits. Every comparison with a limit is strict,
// which keeps out infinities and NaNs.
#pragma once

#include "kernels/floats.hpp"
#include "kernels/stream.hpp"

namespace ulpcheck {
namespace {

// Gathers test(actual, expected, step, offset) over a block.
template <Encoding kActual, Encoding kExpected, typename Test>
[[gnu::always_inline]] inline LaneSet floats_where(const Codes codes, int words, Test test) {
  return lanes_by_step<kFloatLanes>(words, [&](long step, int offset) {
    return test(stream_floats<kActual>(codes.actual, step, offset),
                stream_floats<kExpected>(codes.expected, step, offset), step, offset);
  });
}

// The least of `limit` and the terms of kSafeLimits. min() drops a relative term that is NaN.
template <bool kExemptsActual>
[[gnu::always_inline]] inline Floats within_maxima(const Float32Limits& limits, Floats actual,
                                                   Floats magnitude, Floats limit) {
  const Floats in_ulps = simd::max(binade(magnitude) * limits.per_binade, repeated(limits.floor));
  Floats relative =
      as_floats(words_of(magnitude) - limits.exempts_zero_reference) * limits.relative;
  if constexpr (kExemptsActual) relative = nan_where(actual == limits.exempt, relative);
  return simd::min(relative, simd::min(in_ulps, limit));
}

template <Float32Limits::Terms kTerms, Encoding kActual, Encoding kExpected>
LaneSet passes_f32(const Float32Limits& given, const Codes& codes, int words) {
  using enum Float32Limits::Terms;
  const Float32Limits limits = given;
  const auto test = [&](Floats actual, Floats expected, long, int) {
    Floats error = abs(actual - expected), magnitude = abs(expected);
    if constexpr (kExpected == Encoding::kFloat64) {
      const Floats rounding = magnitude * Float32Limits::kRounding + FLT_MIN;
      error += rounding;
      magnitude -= rounding;
    }
    Floats limit = repeated(limits.absolute);
    if constexpr (kTerms != kSafeLimits) {
      const Floats allowed = at({limits.rtol, limits.atol}, magnitude);
      limit = kTerms == kBoth ? simd::min(limit, allowed) : allowed;
    }
    if constexpr (kTerms != kAllowance) {
      constexpr bool kUnderflows = kActual == Encoding::kFloat16 || kActual == Encoding::kFloat8;
      limit = within_maxima<kUnderflows>(limits, actual, magnitude, limit);
    }
    if constexpr (kExpected == Encoding::kFloat64) return error < limit;
    return (error < limit) | (actual == expected);
  };
  return floats_where<kActual, kExpected>(codes, words, test);
}

LaneSet prefilter_f32(const Float32Limits& limits, const Codes& codes, int words) {
  const auto choose = [&]<Encoding kActual, Encoding kExpected>() {
    using enum Float32Limits::Terms;
    return limits.terms == kSafeLimits  ? passes_f32<kSafeLimits, kActual, kExpected>
           : limits.terms == kAllowance ? passes_f32<kAllowance, kActual, kExpected>
                                        : passes_f32<kBoth, kActual, kExpected>;
  };
  const auto against_float64 = [&]<Encoding kActual>() {
    return choose.template operator()<kActual, Encoding::kFloat64>();
  };
  const auto run = codes.expected.encoding == Encoding::kFloat64
                       ? for_narrow(codes.actual.encoding, against_float64)
                       : for_narrow_pair(codes, choose);
  return run(limits, codes, words);
}

template <bool kInUlps, Encoding kActual, Encoding kExpected>
Sorted sorted_f32(const Float32FailureLimits& given, const Codes& block, int words) {
  const Float32FailureLimits sure = given;
  const Codes codes = block;
  return sort_by_step<kFloatLanes>(words, [&](long step, int offset) {
    const Floats actual = stream_floats<kActual>(codes.actual, step, offset);
    const Floats expected = stream_floats<kExpected>(codes.expected, step, offset);
    const Floats error = abs(actual - expected);
    const Floats quiet =
        within_maxima<true>(sure.maxima, actual, abs(expected), repeated(sure.maxima.absolute));
    const Floats size = kInUlps ? binade(expected) : abs(expected);
    Floats failing = at(sure.failing, size), tied = repeated(sure.tied_error);
    Words passes = error < simd::min(quiet, at(sure.passing, size));
    if constexpr (kInUlps) {
      failing = at(sure.failing, simd::max(size, repeated(sure.least_size))) +
                as_floats((actual == 0) & words_of(repeated(sure.margin_for_zero)));
      tied = simd::min(at(sure.tied, size), tied);
      passes = (error < quiet) & (error <= at(sure.passing, size));  // Ties are common here.
    }
    const Floats ordinary = simd::min(quiet, simd::max(at(sure.below, size), tied));
    return SortedVector{passes | (actual == expected), (error > failing) & (error < ordinary)};
  });
}

Sorted sort_f32(const Float32FailureLimits& limits, const Codes& codes, int words) {
  const auto run = for_narrow_pair(codes, [&]<Encoding kActual, Encoding kExpected>() {
    return limits.in_ulps ? sorted_f32<true, kActual, kExpected>
                          : sorted_f32<false, kActual, kExpected>;
  });
  return run(limits, codes, words);
}

// The binade of the float just below, since a reference may have been rounded up into the next,
// and at least `floor`. Zero wraps round to minus infinity, which no error is below.
inline Floats least_binade(Floats magnitude, Floats floor) {
  const UnsignedWords below = (__builtin_bit_cast(UnsignedWords, magnitude) - 1) & 0xff800000;
  const UnsignedWords least = __builtin_bit_cast(UnsignedWords, floor);
  return __builtin_bit_cast(Floats, below > least ? below : least);
}

template <bool kInUlps, Encoding kActual>
LaneSet verdicts_f32(const Float32VerdictLimits limits, const Codes& codes, const double* bounds,
                     int words) {
  const Floats floor = repeated(limits.floor);
  const Side bounds_side = side_of(bounds);
  const auto test = [&](Floats actual, Floats expected, [[maybe_unused]] long step,
                        [[maybe_unused]] int offset) {
    const Floats error = abs(actual - expected), magnitude = abs(expected);
    if constexpr (kInUlps) {
      const Floats limit =
          least_binade(magnitude, floor) * (limits.factor - Float32VerdictLimits::kRounding);
      return (error < limit) | (actual == expected);
    } else {
      const Floats bound = stream_floats<Encoding::kFloat64>(bounds_side, step, offset);
      const Floats factor =
          simd::min(repeated(0x1p20f), bound) * limits.factor - Float32VerdictLimits::kRounding;
      return (factor > 0) & ((error < simd::max(magnitude, floor) * factor) | (actual == expected));
    }
  };
  return floats_where<kActual, Encoding::kFloat64>(codes, words, test);
}

LaneSet prefilter_f32_verdict(const Float32VerdictLimits& limits, const Codes& codes,
                              const double* bounds, int words) {
  const auto run = for_narrow(codes.actual.encoding, [&]<Encoding kActual>() {
    return limits.in_ulps ? verdicts_f32<true, kActual> : verdicts_f32<false, kActual>;
  });
  return run(limits, codes, bounds, words);
}

}  // namespace
}  // namespace ulpcheck
