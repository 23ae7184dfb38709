// For a narrow float against float64: finds sure passes with the reference rounded to
// float32, for twice the lanes. engine/fast_paths/float32_limits.cpp proves the limits. Every
// comparison with a limit is strict, which keeps out infinities and NaNs.
#pragma once

#include "kernels/floats.hpp"
#include "kernels/stream.hpp"

namespace ulpcheck {
namespace {

// The binade of the float just below, since a reference may have been rounded up into the next,
// and at least `floor`. Zero wraps round to minus infinity, which no error is below.
inline Floats least_binade(Floats magnitude, Floats floor) {
  const UnsignedWords below = (__builtin_bit_cast(UnsignedWords, magnitude) - 1) & 0xff800000;
  const UnsignedWords least = __builtin_bit_cast(UnsignedWords, floor);
  return __builtin_bit_cast(Floats, below > least ? below : least);
}

template <Float32Limits::Form kForm, Encoding kActual>
Sorted verdicts_f32(const Float32Limits limits, const Codes& codes, const double* given_bounds,
                    int words) {
  const Floats floor = repeated(limits.floor);
  Streams<kActual, Encoding::kFloat64> sides(codes);
  Stream<Encoding::kFloat64> bounds(side_of(given_bounds));
  const auto test = [&](int offset) {
    const Floats actual = sides.actual.floats(offset), expected = sides.expected.floats(offset);
    const Floats error = abs(actual - expected), magnitude = abs(expected);
    const Floats in_ulps =
        least_binade(magnitude, floor) * (limits.factor - Float32Limits::kRounding);
    if constexpr (kForm == Float32Limits::Form::kUlp) {
      return (error < in_ulps) | (actual == expected);
    } else if constexpr (kForm == Float32Limits::Form::kUlpAndMaxima) {
      const auto line = [&](float slope, float intercept) {
        return simd::multiply_add(magnitude, repeated(slope - Float32Limits::kRounding),
                                  repeated(intercept));
      };
      return (error < simd::min(in_ulps, line(0, limits.absolute))) &
             ((error < line(limits.relative, -FLT_MIN)) | (actual == limits.exempt));
    } else {
      const Floats bound = bounds.floats(offset);
      const Floats factor =
          simd::min(repeated(0x1p20f), bound) * limits.factor - Float32Limits::kRounding;
      return (factor > 0) & ((error < simd::max(magnitude, floor) * factor) | (actual == expected));
    }
  };
  return passes_by_step<kFloatLanes>(words, test, sides, bounds);
}

Sorted prefilter_f32(const Float32Limits& limits, const Codes& codes, const double* bounds,
                     int words) {
  const auto run = for_narrow(codes.actual.encoding, [&]<Encoding kActual>() {
    using enum Float32Limits::Form;
    return limits.form == kUlp        ? verdicts_f32<kUlp, kActual>
           : limits.form == kAbsError ? verdicts_f32<kAbsError, kActual>
                                      : verdicts_f32<kUlpAndMaxima, kActual>;
  });
  return run(limits, codes, bounds, words);
}

}  // namespace
}  // namespace ulpcheck
