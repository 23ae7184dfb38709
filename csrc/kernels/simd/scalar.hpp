// SIMD primitives for a GPU thread, which holds one lane. baseline.hpp specifies them.
#pragma once

#include <cstdint>

namespace ulpcheck {
namespace {
namespace simd {

constexpr int kLanes = 1;
struct Vector {
  double lane;
};
using Mask = bool;
using Bits = std::uint64_t;

inline Vector operator+(Vector x, Vector y) { return {x.lane + y.lane}; }
inline Vector operator-(Vector x, Vector y) { return {x.lane - y.lane}; }
inline Vector operator*(Vector x, Vector y) { return {x.lane * y.lane}; }
inline Vector operator/(Vector x, Vector y) { return {x.lane / y.lane}; }
inline Vector operator-(Vector x) { return {-x.lane}; }

inline Vector broadcast(double x) { return {x}; }
inline Vector max(Vector x, Vector y) { return x.lane > y.lane ? x : y; }
inline Vector min(Vector x, Vector y) { return x.lane < y.lane ? x : y; }
inline Vector sqrt(Vector x) { return {::sqrt(x.lane)}; }

inline Mask less(Vector x, Vector y) { return x.lane < y.lane; }
inline Mask less_equal(Vector x, Vector y) { return x.lane <= y.lane; }
inline Mask equal(Vector x, Vector y) { return x.lane == y.lane; }
inline Mask either_nan(Vector x, Vector y) { return (x.lane != x.lane) | (y.lane != y.lane); }

inline Mask both(Mask x, Mask y) { return x & y; }
inline Mask either(Mask x, Mask y) { return x | y; }
inline Mask invert(Mask x) { return !x; }
inline Vector select(Mask mask, Vector yes, Vector no) { return {mask ? yes.lane : no.lane}; }

inline std::uint64_t to_bits(Mask mask) { return mask; }
inline Mask from_bits(std::uint64_t bits) { return bits & 1; }

}  // namespace simd
}  // namespace
}  // namespace ulpcheck
