// Loads stored codes and widens them in registers, which saves a decoding pass.
#pragma once

#include "kernels/cursor.hpp"
#include "kernels/prefetch_distance.hpp"

namespace ulpcheck {
namespace {

inline Side side_of(const double* values) {
  return {reinterpret_cast<const std::byte*>(values), prefetch_distance.float64_of_three};
}

constexpr int bytes_of(Encoding encoding) {
  using enum Encoding;
  if (encoding == kFloat8 || encoding == kInt8 || encoding == kUint8) return 1;
  return encoding == kFloat64 ? 8 : encoding == kFloat32 || encoding == kInt32 ? 4 : 2;
}

constexpr bool fits_float32(Encoding encoding) {
  return encoding != Encoding::kFloat64 && encoding != Encoding::kInt32;
}

// NumPy's arrays begin 16 bytes into a cache line, so every load of 64 bytes would straddle two.
// Zen 5 then reads memory a fifth slower.
template <typename Vector>
[[gnu::always_inline]] inline Vector load_whole(const std::byte* codes) {
  return load_from_memory<Vector, kLanes == 8>(codes);
}

template <Encoding kEncoding>
class Stream : public Cursor<bytes_of(kEncoding)> {
 public:
  explicit Stream(const Side& side) : Cursor<bytes_of(kEncoding)>(side), float8_(side.float8) {}

  // 2 * kLanes codes as float32. Float64 is rounded; every other encoding is exact.
  [[gnu::always_inline]] simd::Floats floats(int offset) const {
    this->template fetch<2 * kLanes>(offset);
    return floats_at(offset);
  }

  [[gnu::always_inline]] Doubles doubles(int offset) const {
    const std::byte* codes = this->template fetch<kLanes>(offset);
    if constexpr (kEncoding == Encoding::kFloat32) return simd::load_float32(codes);
    if constexpr (kEncoding == Encoding::kBfloat16) return simd::load_bfloat16(codes);
    if constexpr (kEncoding >= Encoding::kFloat16 && fits_float32(kEncoding)) {
      const int within = offset % (2 * kLanes);
      return simd::widen_half(floats_at(offset - within), within != 0);
    }
    if constexpr (kEncoding == Encoding::kInt32) return simd::load_int32(codes);
    return load_whole<simd::Vector>(codes);
  }

  template <bool kInFloat32>
  [[gnu::always_inline]] auto lanes(int offset) const {
    if constexpr (kInFloat32) {
      return floats(offset);
    } else {
      return doubles(offset).raw;
    }
  }

  // The values less `subtracted`. A float8's scaling is exact, so fusing it changes no bit.
  template <bool kInFloat32, typename Vector>
  [[gnu::always_inline]] Vector less(int offset, Vector subtracted) const {
    if constexpr (kInFloat32 && kEncoding == Encoding::kFloat8 && simd::kConvertsFloat16) {
      this->template fetch<2 * kLanes>(offset);
      return simd::multiply_add(unscaled_float8(offset), float8_.scale - Vector{}, -subtracted);
    } else {
      return lanes<kInFloat32>(offset) - subtracted;
    }
  }

 private:
  [[gnu::always_inline]] simd::Floats floats_at(int offset) const {
    const std::byte* codes = this->at(offset);
    if constexpr (kEncoding == Encoding::kFloat32) return load_whole<simd::Floats>(codes);
    if constexpr (kEncoding == Encoding::kBfloat16) return simd::bfloat16_as_floats(codes);
    if constexpr (kEncoding == Encoding::kFloat16) return simd::float16_as_floats(codes);
    if constexpr (kEncoding == Encoding::kFloat8 && !simd::kConvertsFloat16) {
      const auto value = [&](int lane) { return float8_.values[std::uint8_t(codes[lane])]; };
      return simd::Floats{value(0), value(1), value(2), value(3)};
    }
    if constexpr (kEncoding == Encoding::kFloat8) return unscaled_float8(offset) * float8_.scale;
    if constexpr (kEncoding == Encoding::kInt8) return simd::integers_as_floats<std::int8_t>(codes);
    if constexpr (kEncoding == Encoding::kUint8)
      return simd::integers_as_floats<std::uint8_t>(codes);
    if constexpr (kEncoding == Encoding::kInt16)
      return simd::integers_as_floats<std::int16_t>(codes);
    return simd::narrow(load_whole<simd::Vector>(codes),
                        load_whole<simd::Vector>(codes + sizeof(simd::Vector)));
  }

  // A code that means something else as a float16 becomes NaN, which no fast path passes.
  [[gnu::always_inline]] simd::Floats unscaled_float8(int offset) const {
    using Halves = std::int16_t __attribute__((vector_size(sizeof(simd::Vector))));
    constexpr int kCount = sizeof(Halves) / 2;
    const Halves code = Halves(simd::load_signed_bytes(this->at(offset / kCount * kCount)));
    const Halves is_odd = ((code & INT8_MAX) > float8_.last) | (code == float8_.lone_nan);
    const Halves halves = (code * float8_.raise & float8_.kept) | is_odd;
    const auto* bytes = reinterpret_cast<const std::byte*>(&halves);
    return simd::float16_as_floats(bytes + offset % kCount * 2);
  }

  Float8 float8_;
};

// Both sides of a block. Each lane has `kParts` codes.
template <Encoding kActual, Encoding kExpected, int kParts = 1>
struct Streams {
  explicit Streams(const Codes& codes) : actual(codes.actual), expected(codes.expected) {}

  [[gnu::always_inline]] void advance(int lanes) {
    actual.advance(kParts * lanes), expected.advance(kParts * lanes);
  }

  Stream<kActual> actual;
  Stream<kExpected> expected;
};

template <bool kInFloat32>
using VectorOfLanes = decltype(Stream<Encoding::kFloat32>(Side{}).lanes<kInFloat32>(0));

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
