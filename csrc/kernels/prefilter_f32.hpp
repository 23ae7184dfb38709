// Tests whether a whole block surely passes, in float32 for twice the lanes of prefilter_f64.
// engine/fast_paths/limits.cpp proves the limits.
#pragma once

#include "kernels/stream.hpp"

namespace ulpcheck {
namespace {

using simd::Floats;
using Words = std::int32_t __attribute__((vector_size(sizeof(Floats))));

constexpr int kFloatLanes = 2 * kLanes;

inline Floats keep_bits(Floats x, std::int32_t mask) {
  return __builtin_bit_cast(Floats, __builtin_bit_cast(Words, x) & mask);
}
inline Floats abs(Floats x) { return keep_bits(x, INT32_MAX); }
inline Floats binade(Floats x) { return keep_bits(x, 0x7f800000); }
inline Floats nan_where(Words mask, Floats x) {
  return __builtin_bit_cast(Floats, __builtin_bit_cast(Words, x) | mask);
}
inline Floats repeated(float x) { return Floats{} + x; }

// The binade of the float just below, since a reference may have been rounded up into the next,
// and at least `floor`. Zero wraps round to minus infinity, which no error is below.
inline Floats least_binade(Floats magnitude, Floats floor) {
  using Unsigned = std::uint32_t __attribute__((vector_size(sizeof(Floats))));
  const Unsigned below = (__builtin_bit_cast(Unsigned, magnitude) - 1) & 0xff800000;
  const Unsigned least = __builtin_bit_cast(Unsigned, floor);
  return __builtin_bit_cast(Floats, below > least ? below : least);
}

// Whether test(step, offset) gives all ones for each vector of a block.
template <typename Test>
[[gnu::always_inline]] inline bool all_of_block(Test test) {
  Words cleared = ~Words{};
  for (int step = 0; step < kBlockLanes; step += kStepLanes) {
#pragma GCC unroll 8
    for (int offset = 0; offset < kStepLanes; offset += kFloatLanes) cleared &= test(step, offset);
  }
  return is_zero(~__builtin_bit_cast(Bits, cleared));
}

// The strict comparison keeps infinities out, whatever the limit.
template <Float32Limits::Terms kTerms, Encoding kActual, Encoding kExpected>
bool prefilter_f32_by(const Float32Limits limits, const Codes codes) {
  return all_of_block([&](int step, int offset) {
    const Floats actual = stream_floats<kActual>(codes.actual, step, offset);
    const Floats expected = stream_floats<kExpected>(codes.expected, step, offset);
    Floats error = abs(actual - expected), magnitude = abs(expected);
    if constexpr (kExpected == Encoding::kFloat64) {
      const Floats rounding = magnitude * Float32Limits::kRounding + FLT_MIN;
      error += rounding;
      magnitude -= rounding;
    }
    Floats limit = kTerms == Float32Limits::Terms::kSafeLimits
                       ? repeated(limits.absolute)
                       : magnitude * limits.rtol + limits.atol;
    if constexpr (kTerms == Float32Limits::Terms::kBoth)
      limit = simd::min(repeated(limits.absolute), limit);
    if constexpr (kTerms != Float32Limits::Terms::kAllowance) {
      const Floats in_ulps =
          simd::max(binade(magnitude) * limits.per_binade, repeated(limits.floor));
      Floats relative = magnitude * limits.relative;
      if constexpr (kActual == Encoding::kFloat16 || kActual == Encoding::kFloat8) {
        relative = nan_where(actual == limits.exempt, relative);  // These often underflow.
      }
      limit = simd::min(relative, simd::min(in_ulps, limit));
    }
    if constexpr (kExpected == Encoding::kFloat64) return error < limit;
    return (error < limit) | (actual == expected);
  });
}

template <bool kInUlps, Encoding kActual>
bool prefilter_f32_verdict_by(const Float32VerdictLimits limits, const Codes codes,
                              const double* bounds) {
  const Floats floor = repeated(limits.floor);
  return all_of_block([&](int step, int offset) {
    const Floats actual = stream_floats<kActual>(codes.actual, step, offset);
    const Floats expected = stream_floats<Encoding::kFloat64>(codes.expected, step, offset);
    const Floats error = abs(actual - expected), magnitude = abs(expected);
    if constexpr (kInUlps) {
      const Floats limit =
          least_binade(magnitude, floor) * (limits.factor - Float32VerdictLimits::kRounding);
      return (error < limit) | (actual == expected);
    } else {
      const Floats bound = stream_floats<Encoding::kFloat64>(side_of(bounds), step, offset);
      const Floats factor =
          simd::min(repeated(0x1p20f), bound) * limits.factor - Float32VerdictLimits::kRounding;
      return (factor > 0) & ((error < simd::max(magnitude, floor) * factor) | (actual == expected));
    }
  });
}

template <Encoding kActual, Encoding kExpected>
auto prefilter_f32_for(Float32Limits::Terms terms) {
  using enum Float32Limits::Terms;
  return terms == kSafeLimits  ? prefilter_f32_by<kSafeLimits, kActual, kExpected>
         : terms == kAllowance ? prefilter_f32_by<kAllowance, kActual, kExpected>
                               : prefilter_f32_by<kBoth, kActual, kExpected>;
}

bool prefilter_f32(const Float32Limits& limits, const Codes& codes) {
  const auto run = for_narrow(codes.actual.encoding, [&]<Encoding kActual>() {
    using enum Encoding;
    const Encoding expected = codes.expected.encoding;
    return expected == kFloat64   ? prefilter_f32_for<kActual, kFloat64>(limits.terms)
           : expected == kFloat32 ? prefilter_f32_for<kActual, kFloat32>(limits.terms)
                                  : prefilter_f32_for<kActual, kActual>(limits.terms);
  });
  return run(limits, codes);
}

bool prefilter_f32_verdict(const Float32VerdictLimits& limits, const Codes& codes,
                           const double* bounds) {
  const auto run = for_narrow(codes.actual.encoding, [&]<Encoding kActual>() {
    return limits.in_ulps ? prefilter_f32_verdict_by<true, kActual>
                          : prefilter_f32_verdict_by<false, kActual>;
  });
  return run(limits, codes, bounds);
}

}  // namespace
}  // namespace ulpcheck
