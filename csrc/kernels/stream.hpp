// Loads stored codes and widens them in registers, which saves a decoding pass. Loops go in
// unrolled steps of kStepLanes, so the offset within a step is a constant.
#pragma once

#include "kernels/blocks.hpp"
#include "kernels/prefetch_distance.hpp"

namespace ulpcheck {
namespace {

inline Side side_of(const double* values) {
  return {reinterpret_cast<const std::byte*>(values), prefetch_distance.float64};
}

// A code that means something else as a float16 becomes NaN, which no fast path passes.
[[gnu::always_inline]] inline simd::Floats load_unscaled_float8(const Side& side, long step,
                                                                int offset) {
  using Halves = std::int16_t __attribute__((vector_size(sizeof(simd::Vector))));
  constexpr int kCount = sizeof(Halves) / 2;
  const Float8& format = side.float8;
  const std::byte* codes = side.codes + step + offset / kCount * kCount;
  const Halves code = Halves(simd::load_signed_bytes(codes));
  const Halves is_odd = ((code & INT8_MAX) > format.last) | (code == format.lone_nan);
  const Halves halves = (code * format.raise & format.kept) | is_odd;
  const auto* bytes = reinterpret_cast<const std::byte*>(&halves);
  return simd::float16_as_floats(bytes + offset % kCount * 2);
}

[[gnu::always_inline]] inline simd::Floats load_float8(const Side& side, long step, int offset) {
  return load_unscaled_float8(side, step, offset) * side.float8.scale;
}

constexpr int bytes_of(Encoding encoding) {
  using enum Encoding;
  if (encoding == kFloat8 || encoding == kInt8 || encoding == kUint8) return 1;
  return encoding == kFloat64 ? 8 : encoding == kFloat32 || encoding == kInt32 ? 4 : 2;
}

constexpr bool fits_float32(Encoding encoding) {
  return encoding != Encoding::kFloat64 && encoding != Encoding::kInt32;
}

// The address of `kCount` codes. Prefetches ahead once for each cache line that they begin.
template <Encoding kEncoding, int kCount>
[[gnu::always_inline]] inline const std::byte* locate(const Side& side, long step, int offset) {
  constexpr int kBytes = bytes_of(kEncoding);
  const std::byte* codes = side.codes + (step + offset) * kBytes;
  for (int at = 0; offset * kBytes % 64 == 0 && at < kCount * kBytes; at += 64) {
    prefetch_at(codes + at, side.ahead);
  }
  return codes;
}

// NumPy's arrays begin 16 bytes into a cache line, so every load of 64 bytes would straddle two.
// Zen 5 then reads memory a fifth slower.
template <typename Vector>
[[gnu::always_inline]] inline Vector load_whole(const std::byte* codes) {
  return load_from_memory<Vector, kLanes == 8>(codes);
}

// Loads 2 * kLanes codes as float32. Float64 is rounded; every other encoding is exact.
template <Encoding kEncoding>
[[gnu::always_inline]] inline simd::Floats floats_at(const Side& side, long step, int offset) {
  const std::byte* codes = side.codes + (step + offset) * bytes_of(kEncoding);
  if constexpr (kEncoding == Encoding::kFloat32) return load_whole<simd::Floats>(codes);
  if constexpr (kEncoding == Encoding::kBfloat16) return simd::bfloat16_as_floats(codes);
  if constexpr (kEncoding == Encoding::kFloat16) return simd::float16_as_floats(codes);
  if constexpr (kEncoding == Encoding::kFloat8) return load_float8(side, step, offset);
  if constexpr (kEncoding == Encoding::kInt8) return simd::integers_as_floats<std::int8_t>(codes);
  if constexpr (kEncoding == Encoding::kUint8) return simd::integers_as_floats<std::uint8_t>(codes);
  if constexpr (kEncoding == Encoding::kInt16) return simd::integers_as_floats<std::int16_t>(codes);
  return simd::narrow(load_whole<simd::Vector>(codes),
                      load_whole<simd::Vector>(codes + sizeof(simd::Vector)));
}

template <Encoding kEncoding>
[[gnu::always_inline]] inline simd::Floats stream_floats(const Side& side, long step, int offset) {
  locate<kEncoding, 2 * kLanes>(side, step, offset);
  return floats_at<kEncoding>(side, step, offset);
}

template <Encoding kEncoding>
[[gnu::always_inline]] inline Doubles stream(const Side& side, long step, int offset) {
  const std::byte* codes = locate<kEncoding, kLanes>(side, step, offset);
  if constexpr (kEncoding == Encoding::kFloat32) return simd::load_float32(codes);
  if constexpr (kEncoding == Encoding::kBfloat16) return simd::load_bfloat16(codes);
  if constexpr (kEncoding == Encoding::kFloat16) return simd::load_float16(codes);
  if constexpr (kEncoding >= Encoding::kFloat8 && fits_float32(kEncoding)) {
    const int within = offset % (2 * kLanes);
    const simd::Floats floats = floats_at<kEncoding>(side, step, offset - within);
    return simd::load_float32(reinterpret_cast<const std::byte*>(&floats) + within * sizeof(float));
  }
  if constexpr (kEncoding == Encoding::kInt32) return simd::load_int32(codes);
  return load_whole<simd::Vector>(codes);
}

template <bool kInFloat32, Encoding kEncoding>
[[gnu::always_inline]] inline auto stream_lanes(const Side& side, long step, int offset) {
  if constexpr (kInFloat32) {
    return stream_floats<kEncoding>(side, step, offset);
  } else {
    return stream<kEncoding>(side, step, offset).raw;
  }
}

// The side's values less `subtracted`. A float8's scaling is exact, so fusing it changes no bit.
template <bool kInFloat32, Encoding kEncoding, typename Vector>
[[gnu::always_inline]] inline Vector stream_less(const Side& side, long step, int offset,
                                                 Vector subtracted) {
  if constexpr (kInFloat32 && kEncoding == Encoding::kFloat8) {
    locate<kEncoding, 2 * kLanes>(side, step, offset);
    return simd::multiply_add(load_unscaled_float8(side, step, offset),
                              side.float8.scale - Vector{}, -subtracted);
  } else {
    return stream_lanes<kInFloat32, kEncoding>(side, step, offset) - subtracted;
  }
}

// Returns choose<encoding>(), for any float but float64.
template <typename Choose>
auto for_narrow(Encoding encoding, Choose choose) {
  using enum Encoding;
  return encoding == kFloat32    ? choose.template operator()<kFloat32>()
         : encoding == kBfloat16 ? choose.template operator()<kBfloat16>()
         : encoding == kFloat16  ? choose.template operator()<kFloat16>()
                                 : choose.template operator()<kFloat8>();
}

// Returns choose<encoding>(), for any that fits float32.
template <typename Choose>
auto for_narrow_or_integer(Encoding encoding, Choose choose) {
  using enum Encoding;
  return encoding == kInt8    ? choose.template operator()<kInt8>()
         : encoding == kUint8 ? choose.template operator()<kUint8>()
         : encoding == kInt16 ? choose.template operator()<kInt16>()
                              : for_narrow(encoding, choose);
}

// Returns choose<actual, expected>(), for the pairs that the screen takes.
template <typename Choose>
auto for_any_pair(const Codes& codes, Choose choose) {
  using enum Encoding;
  const Encoding actual = codes.actual.encoding, expected = codes.expected.encoding;
  if (actual == kFloat64) return choose.template operator()<kFloat64, kFloat64>();
  if (expected == kInt32) return choose.template operator()<kInt32, kInt32>();
  if (actual == kInt32) return choose.template operator()<kInt32, kFloat64>();
  return for_narrow_or_integer(actual, [&]<Encoding kActual>() {
    if (expected == actual) return choose.template operator()<kActual, kActual>();
    if (expected == Encoding::kFloat64)
      return choose.template operator()<kActual, Encoding::kFloat64>();
    return for_narrow(expected, [&]<Encoding kExpected>() {
      return choose.template operator()<kActual, kExpected>();
    });
  });
}

// The same, for the fewer pairs that the sums take.
template <typename Choose>
auto for_summed_pair(const Codes& codes, Choose choose) {
  using enum Encoding;
  const Encoding actual = codes.actual.encoding, expected = codes.expected.encoding;
  if (actual == kInt8) return choose.template operator()<kInt8, kInt8>();
  if (actual == kUint8) return choose.template operator()<kUint8, kUint8>();
  if (actual == kInt16) return choose.template operator()<kInt16, kInt16>();
  if (actual == kInt32) return choose.template operator()<kInt32, kInt32>();
  if (actual == kFloat64) return choose.template operator()<kFloat64, kFloat64>();
  if (actual == kFloat32 && expected != kFloat64) {
    return for_narrow(expected, [&]<Encoding kExpected>() {
      return choose.template operator()<kFloat32, kExpected>();
    });
  }
  return for_narrow(actual, [&]<Encoding kActual>() {
    return expected == kFloat64   ? choose.template operator()<kActual, kFloat64>()
           : expected == kFloat32 ? choose.template operator()<kActual, kFloat32>()
                                  : choose.template operator()<kActual, kActual>();
  });
}

}  // namespace
}  // namespace ulpcheck
