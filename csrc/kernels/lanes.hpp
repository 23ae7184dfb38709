// Vectors of doubles and of truth values, with operators, so that kernels read like formulas.
#pragma once

#include <cfloat>
#include <cstdint>

#include ULPCHECK_SIMD_HEADER
#include "kernels/kernels.hpp"

namespace ulpcheck {
namespace {

using simd::kLanes;

constexpr double kInfinity = __builtin_inf();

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

template <typename Vector>
inline Vector load_as(const void* bytes) {
  Vector vector;
  __builtin_memcpy(&vector, bytes, sizeof vector);
  return vector;
}
inline Doubles load(const void* values) { return load_as<simd::Vector>(values); }
inline void store(double* values, Doubles x) { __builtin_memcpy(values, &x.raw, sizeof x.raw); }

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

// Both give `y` if either argument is NaN.
inline Doubles max(Doubles x, Doubles y) { return simd::max(x.raw, y.raw); }
inline Doubles min(Doubles x, Doubles y) { return simd::min(x.raw, y.raw); }

inline Doubles sqrt(Doubles x) { return simd::sqrt(x.raw); }
inline Doubles select(Mask mask, Doubles yes, Doubles no) {
  return simd::select(mask.raw, yes.raw, no.raw);
}

using Bits = std::uint64_t __attribute__((vector_size(sizeof(simd::Vector))));
constexpr std::uint64_t kSignBit = std::uint64_t{1} << 63;
constexpr std::uint64_t kExponentField = std::uint64_t{0x7ff} << 52;

inline Bits bits_of(Doubles x) { return __builtin_bit_cast(Bits, x.raw); }
inline Doubles with_bits(Bits bits) { return __builtin_bit_cast(simd::Vector, bits); }

inline bool is_zero(Bits bits) {
  std::uint64_t any = 0;
  for (int i = 0; i < kLanes; ++i) any |= bits[i];
  return any == 0;
}

inline Doubles abs(Doubles x) { return with_bits(bits_of(x) & ~kSignBit); }
inline Mask is_finite(Doubles x) { return abs(x) <= DBL_MAX; }

// exp2(ilog2(x)) in one step: the exponent field is kept and the rest cleared.
inline Doubles binade(Doubles x) { return with_bits(bits_of(x) & kExponentField); }

// -x in the lanes where `sign` is negative.
inline Doubles negate_by(Doubles x, Doubles sign) {
  return with_bits(bits_of(x) ^ (bits_of(sign) & kSignBit));
}

inline double largest_lane(Doubles x) {
  double largest = x.raw[0];
  for (int i = 1; i < kLanes; ++i) largest = x.raw[i] > largest ? x.raw[i] : largest;
  return largest;
}

// The lanes of `set` that fall in the vector at `lane`.
inline Mask mask_at(const LaneSet& set, int lane) {
  return {simd::from_bits(set.words[lane / kWordLanes] >> lane % kWordLanes)};
}

// Calls visit(lane) with the first lane of each vector.
template <typename Visit>
[[gnu::always_inline]] inline void for_each_vector(int words, Visit visit) {
  for (int lane = 0; lane < words * kWordLanes; lane += kLanes) visit(lane);
}

constexpr int kStepLanes = 32;  // A cache line of 16-bit codes.

// Gathers the masks that test(step, offset) returns for the vector at lane step + offset. Steps are
// unrolled, so the offset is a constant.
template <typename Test>
[[gnu::always_inline]] inline LaneSet lanes_by_step(int words, Test test) {
  LaneSet set{};
  for (int step = 0; step < words * kWordLanes; step += kStepLanes) {
    std::uint32_t bits = 0;
#pragma GCC unroll 16
    for (int i = 0; i < kStepLanes; i += kLanes) bits |= simd::to_bits(test(step, i).raw) << i;
    __builtin_memcpy(reinterpret_cast<std::byte*>(set.words) + step / 8, &bits, sizeof bits);
  }
  return set;
}

// Likewise for test(lane).
template <typename Test>
[[gnu::always_inline]] inline LaneSet lanes_where(int words, Test test) {
  return lanes_by_step(words, [&](int step, int offset) { return test(step + offset); });
}

// An address past the end is harmless.
inline void prefetch_at(const void* address, int bytes_ahead) {
  const auto ahead = reinterpret_cast<std::uintptr_t>(address) + bytes_ahead;
  __builtin_prefetch(reinterpret_cast<const void*>(ahead));
}

// Asks for memory that a later block will read. The hardware's prefetcher falls behind when the
// operands of a block are read one after the other.
inline void prefetch_ahead(const void* address, int bytes_per_lane) {
  prefetch_at(address, 2 * kBlockLanes * bytes_per_lane);
}

}  // namespace
}  // namespace ulpcheck
