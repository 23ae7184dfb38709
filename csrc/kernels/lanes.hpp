// Vectors of doubles and of truth values, with operators, so that kernels read like formulas.
// In the CUDA kernel a vector has one lane.
#pragma once

#include <cfloat>
#include <cstdint>

#include ULPCHECK_SIMD_HEADER
#include "model/parameters.hpp"

namespace ulpcheck {
namespace {

using simd::kLanes;

constexpr double kInfinity = __builtin_bit_cast(double, std::uint64_t{0x7ff} << 52);

struct Mask {
  simd::Mask raw;
};

inline Mask operator&(Mask x, Mask y) { return {simd::both(x.raw, y.raw)}; }
inline Mask operator|(Mask x, Mask y) { return {simd::either(x.raw, y.raw)}; }
inline Mask operator~(Mask x) { return {simd::invert(x.raw)}; }
inline bool all(Mask mask) { return simd::to_bits(mask.raw) == (1 << kLanes) - 1; }
inline Mask uniform(bool value) { return {simd::from_bits(value ? 0xff : 0)}; }
inline Mask select(Mask mask, Mask yes, Mask no) { return (mask & yes) | (~mask & no); }

struct Doubles {
  Doubles(simd::Vector vector) : raw(vector) {}
  Doubles(double x) : raw(simd::broadcast(x)) {}
  simd::Vector raw;
};

inline Doubles operator+(Doubles x, Doubles y) { return x.raw + y.raw; }
inline Doubles operator-(Doubles x, Doubles y) { return x.raw - y.raw; }
inline Doubles operator*(Doubles x, Doubles y) { return x.raw * y.raw; }
inline Doubles operator/(Doubles x, Doubles y) { return x.raw / y.raw; }
inline Doubles operator-(Doubles x) { return -x.raw; }

inline Mask operator<(Doubles x, Doubles y) { return {simd::less(x.raw, y.raw)}; }
inline Mask operator<=(Doubles x, Doubles y) { return {simd::less_equal(x.raw, y.raw)}; }
inline Mask operator>(Doubles x, Doubles y) { return y < x; }
inline Mask operator>=(Doubles x, Doubles y) { return y <= x; }
inline Mask equal(Doubles x, Doubles y) { return {simd::equal(x.raw, y.raw)}; }
inline Mask either_nan(Doubles x, Doubles y) { return {simd::either_nan(x.raw, y.raw)}; }
inline Mask is_nan(Doubles x) { return either_nan(x, x); }

// max and min return `y` if either argument is NaN.
inline Doubles max(Doubles x, Doubles y) { return simd::max(x.raw, y.raw); }
inline Doubles min(Doubles x, Doubles y) { return simd::min(x.raw, y.raw); }

inline Doubles sqrt(Doubles x) { return simd::sqrt(x.raw); }
inline Doubles select(Mask mask, Doubles yes, Doubles no) {
  return simd::select(mask.raw, yes.raw, no.raw);
}

using simd::Bits;
constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63;
constexpr std::uint64_t kExponentField = std::uint64_t{0x7ff} << 52;

inline Bits bits_of(Doubles x) { return __builtin_bit_cast(Bits, x.raw); }
inline Doubles with_bits(Bits bits) { return __builtin_bit_cast(simd::Vector, bits); }

inline Doubles abs(Doubles x) { return with_bits(bits_of(x) & ~kSignBit); }
inline Mask is_finite(Doubles x) { return abs(x) <= DBL_MAX; }

// power_of_two(ilog2(x)) in one step: the exponent field is kept and the rest cleared.
inline Doubles binade(Doubles x) { return with_bits(bits_of(x) & kExponentField); }

// -x in the lanes where `sign` is negative.
inline Doubles negate_by(Doubles x, Doubles sign) {
  return with_bits(bits_of(x) ^ (bits_of(sign) & kSignBit));
}

}  // namespace
}  // namespace ulpcheck
