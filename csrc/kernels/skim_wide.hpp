// The skim for a float of 8 or 16 bits against float64. In float32 a vector holds twice as many.
// core/envelope.cpp says why its limits are safe.
#pragma once

#include "kernels/skim.hpp"

namespace ulpcheck {
namespace {

constexpr int kFloatLanes = 2 * kLanes;

[[gnu::always_inline]] inline Floats stream_rounded(const void* block, int lane) {
  const auto* values = static_cast<const std::byte*>(block) + lane * sizeof(double);
  for (int at = 0; at < 2 * int{sizeof(Floats)}; at += 64) prefetch_stream(values + at);
  return simd::narrow(load(values).raw, load(values + sizeof(Floats)).raw);
}

template <Encoding kEncoding>
[[gnu::always_inline]] inline Floats stream_narrow(const Side& side, int lane) {
  const std::byte* codes = side.codes + 2 * lane;
  if constexpr (kEncoding == Encoding::kScaledFloat16) {
    return simd::float16_as_floats(codes) * static_cast<float>(side.scale);
  }
  if (lane % 32 == 0) prefetch_stream(codes);
  if constexpr (kEncoding == Encoding::kFloat16) return simd::float16_as_floats(codes);
  return simd::bfloat16_as_floats(codes);
}

template <bool kInUlps, Encoding kEncoding>
bool skim_wide_by(const WideSkim skim, const Codes codes, const double* bounds) {
  const Floats floor = Floats{} + skim.floor;
  Words cleared = ~Words{};
#pragma GCC unroll 4
  for (int lane = 0; lane < kBlockLanes; lane += kFloatLanes) {
    const Floats actual = stream_narrow<kEncoding>(codes.actual, lane);
    const Floats expected = stream_rounded(codes.expected.codes, lane);
    const Floats error = keep_bits(actual - expected, INT32_MAX);
    const Floats magnitude = keep_bits(expected, INT32_MAX);
    if constexpr (kInUlps) {
      // The reference may have been rounded up into the next binade.
      const Floats unit = simd::max(keep_bits(magnitude * (1 - 0x1p-23f), 0x7f800000), floor);
      const Floats limit =
          simd::min(unit, magnitude * 0x1p30f) * (skim.factor - WideSkim::kRounding);
      cleared &= (error < limit) | (actual == expected);
    } else {
      const Floats bound = simd::min(Floats{} + 0x1p20f, stream_rounded(bounds, lane));
      const Floats factor = bound * skim.factor - WideSkim::kRounding;
      cleared &=
          (factor > 0) & ((error < simd::max(magnitude, floor) * factor) | (actual == expected));
    }
  }
  return is_zero(~__builtin_bit_cast(Bits, cleared));
}

template <bool kInUlps>
auto skim_wide_for(Encoding encoding) {
  using enum Encoding;
  return encoding == kBfloat16  ? skim_wide_by<kInUlps, kBfloat16>
         : encoding == kFloat16 ? skim_wide_by<kInUlps, kFloat16>
                                : skim_wide_by<kInUlps, kScaledFloat16>;
}

// For a whole block.
bool skim_wide(const WideSkim& limits, const Codes& codes, const double* bounds) {
  const Encoding encoding = codes.actual.encoding;
  const auto run = limits.in_ulps ? skim_wide_for<true>(encoding) : skim_wide_for<false>(encoding);
  return run(limits, codes, bounds);
}

}  // namespace
}  // namespace ulpcheck
