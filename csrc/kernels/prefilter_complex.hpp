// Finds the complex numbers that surely pass Close. It compares squares, and so takes no root.
// engine/fast_paths/limits.cpp proves the limits.
#pragma once

#include "kernels/stream.hpp"
#include "model/shuffle.hpp"

namespace ulpcheck {
namespace {

struct Complexes {
  Doubles real, imaginary;
};

template <Encoding kEncoding>
[[gnu::always_inline]] inline Complexes stream_complex(const Side& side, long step, int offset) {
  const simd::Vector low = stream<kEncoding>(side, 2 * step, 2 * offset).raw;
  const simd::Vector high = stream<kEncoding>(side, 2 * step, 2 * offset + kLanes).raw;
  return {shuffle<[](int lane) { return 2 * lane; }>(low, high),
          shuffle<[](int lane) { return 2 * lane + 1; }>(low, high)};
}

template <bool kMeasures, Encoding kActual, Encoding kExpected>
LaneSet passes_complex(const ComplexLimits& given, const Codes& block, int words) {
  const ComplexLimits limits = given;
  const Codes codes = block;
  return lanes_by_step(words, [&](long step, int offset) {
    const Complexes a = stream_complex<kActual>(codes.actual, step, offset);
    const Complexes e = stream_complex<kExpected>(codes.expected, step, offset);
    const Doubles dx = a.real - e.real, dy = a.imaginary - e.imaginary;
    const Doubles larger = max(abs(e.real), abs(e.imaginary));
    const Doubles squared_error = dx * dx + dy * dy + ComplexLimits::kUnderflow;
    const Doubles squared_size = min(e.real * e.real + e.imaginary * e.imaginary, DBL_MAX);
    Mask passes = squared_error <
                  squared_size * limits.rtol_squared + larger * limits.cross + limits.atol_squared;
    if constexpr (kMeasures) {
      const auto raises_no_ulps = [&](Doubles error, Doubles part) {
        // A subnormal product may have been rounded up.
        return abs(error) <= max(binade(part) * limits.per_binade - DBL_MIN, limits.floor);
      };
      const Doubles relative =
          nan_where(equal(larger, 0.0), squared_size * limits.relative_squared);
      passes = passes & (squared_error < min(relative, limits.absolute_squared)) &
               raises_no_ulps(dx, e.real) & raises_no_ulps(dy, e.imaginary);
    }
    return passes | equal(abs(dx) + abs(dy), 0.0);
  });
}

LaneSet prefilter_complex(const ComplexLimits& limits, const Codes& codes, int words) {
  using enum Encoding;
  const auto choose = [&]<Encoding kActual, Encoding kExpected>() {
    return limits.measures ? passes_complex<true, kActual, kExpected>
                           : passes_complex<false, kActual, kExpected>;
  };
  const auto run = codes.actual.encoding == kFloat64     ? choose.operator()<kFloat64, kFloat64>()
                   : codes.expected.encoding == kFloat64 ? choose.operator()<kFloat32, kFloat64>()
                                                         : choose.operator()<kFloat32, kFloat32>();
  return run(limits, codes, words);
}

}  // namespace
}  // namespace ulpcheck
