// The fast path. It clears lanes that need no closer look, and never fails one.
#pragma once

#include "kernels/formulas.hpp"

namespace ulpcheck {
namespace {

// Unlike memcmp, this reads ahead into the next blocks.
bool same_lines(const std::byte* x, const std::byte* y, int lines) {
  if (__builtin_memcmp(x, y, 16) != 0) return false;  // Most blocks that differ end here.
  Bits differing{};
  for (int line = 0; line < 64 * lines; line += 64) {
    prefetch_ahead(x + line, 4);
    prefetch_ahead(y + line, 4);
    for (int at = line; at < line + 64; at += sizeof differing) {
      Bits x_bits, y_bits;
      __builtin_memcpy(&x_bits, x + at, sizeof x_bits);
      __builtin_memcpy(&y_bits, y + at, sizeof y_bits);
      differing |= x_bits ^ y_bits;
    }
  }
  std::uint64_t any = 0;
  for (int i = 0; i < kLanes; ++i) any |= differing[i];
  return any == 0;
}

template <Encoding kEncoding>
[[gnu::always_inline]] inline Doubles stream(const std::byte* codes, int lane) {
  constexpr int kBytes = kEncoding == Encoding::kFloat64   ? 8
                         : kEncoding == Encoding::kFloat32 ? 4
                                                           : 2;
  codes += lane * kBytes;
  if (lane * kBytes % 64 == 0) prefetch_ahead(codes, kBytes);
  if constexpr (kEncoding == Encoding::kFloat32) return simd::load_float32(codes);
  if constexpr (kEncoding == Encoding::kBfloat16) return simd::load_bfloat16(codes);
  if constexpr (kEncoding == Encoding::kFloat16) return simd::load_float16(codes);
  return load(codes);
}

template <Formula kFormula, Encoding kActual, Encoding kExpected>
LaneSet screen_by(const Criterion& criterion, const Envelope& envelope, const Codes& codes,
                  const double* bounds, int words) {
  return lanes_where(words, [&](int lane) {
    const Doubles actual = stream<kActual>(codes.actual, lane);
    const Doubles expected = stream<kExpected>(codes.expected, lane);
    const Doubles magnitude = abs(expected);

    Doubles limit = max(binade(expected) * envelope.per_binade, envelope.floor);
    limit = min(limit, magnitude * envelope.relative);
    // The envelope holds all of the Ulp rule.
    if constexpr (kFormula == Formula::kClose) {
      limit = min(limit, close_allowance(criterion.tolerance, magnitude) * envelope.share);
    } else if constexpr (kFormula == Formula::kPerElement) {
      limit = min(limit, load(bounds + lane) * envelope.share);
    } else if constexpr (kFormula == Formula::kAbsError) {
      const Doubles allowance = abs_error_allowance(criterion, magnitude, load(bounds + lane));
      limit = min(limit, allowance * envelope.share);
    }
    // This comes last, so that the limit is finite whatever NaNs arose above.
    limit = min(limit, envelope.absolute);

    // A subnormal limit may have been rounded up. Adding DBL_MIN keeps it from clearing anything.
    return (abs(actual - expected) + DBL_MIN <= limit) | equal(actual, expected);
  });
}

template <Formula kFormula, Encoding kActual>
auto screen_for(const Codes& codes) {
  return codes.expected_encoding == kActual ? screen_by<kFormula, kActual, kActual>
                                            : screen_by<kFormula, kActual, Encoding::kFloat64>;
}

template <Formula kFormula>
auto screen_for(const Codes& codes) {
  using enum Encoding;
  return codes.actual_encoding == kFloat32    ? screen_for<kFormula, kFloat32>(codes)
         : codes.actual_encoding == kBfloat16 ? screen_for<kFormula, kBfloat16>(codes)
         : codes.actual_encoding == kFloat16  ? screen_for<kFormula, kFloat16>(codes)
                                              : screen_for<kFormula, kFloat64>(codes);
}

LaneSet screen(const Criterion& criterion, const Envelope& envelope, const Codes& codes,
               const double* bounds, int words) {
  // The formulas of TOSA come last, and are screened like bounds for each element.
  const auto run = for_formula<Formula::kUlp, Formula::kPerElement>(
      criterion.tolerance.formula, [&]<Formula kFormula>() { return screen_for<kFormula>(codes); });
  return run(criterion, envelope, codes, bounds, words);
}

}  // namespace
}  // namespace ulpcheck
