// Arithmetic with directed rounding, which costs nothing extra on a GPU.
#pragma once

#include <cfloat>

namespace ulpcheck::cuda {

// A truth value in the top bit of a word. Taking it from the sign of a result needs no comparison,
// and comparisons run at half the speed of arithmetic.
using Sign = std::uint32_t;
constexpr Sign kTrue = ~0u, kFalse = 0;

inline float minus_up(float x, float y) { return __fsub_ru(x, y); }
inline double minus_up(double x, double y) { return __dsub_ru(x, y); }

// At most x * y + z, and at most what the host makes of it with two roundings in float64.
inline float product_plus_down(float x, float y, float z) { return __fmaf_rd(x, y, z); }
inline double product_plus_down(double x, double y, double z) {
  return __dadd_rd(__dmul_rd(x, y), z);
}

// Whether x <= y * z, exactly, for finite numbers. Rounded down, a difference of zero is -0.
inline Sign is_at_most(float x, float y, float z = 1) {
  return __float_as_uint(__fmaf_rd(-y, z, x));
}
inline Sign is_at_most(double x, double y, double z = 1) {
  return __builtin_bit_cast(std::uint64_t, __fma_rd(-y, z, x)) >> 32;
}

inline float binade_of(float x) { return __uint_as_float(__float_as_uint(x) & 0x7f800000); }
inline double binade_of(double x) {
  return __builtin_bit_cast(double, __builtin_bit_cast(std::uint64_t, x) & 0x7ffull << 52);
}

// Rounds down and clamps to a finite value, so that zero times the result is not NaN.
template <typename Real>
inline Real at_most(double x) {
  x = x > DBL_MAX ? DBL_MAX : x;
  return sizeof(Real) == sizeof(float) ? __double2float_rd(x) : x;
}

}  // namespace ulpcheck::cuda
