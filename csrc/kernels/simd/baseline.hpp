// SIMD primitives for SSE2 and NEON.
#pragma once

#if defined(__x86_64__)
#include <emmintrin.h>
#else
#include <arm_neon.h>
#endif

#include <cstddef>
#include <cstdint>

namespace ulpcheck {
namespace {
namespace simd {

// On every instruction set:
//   max, min            give `y` if either argument is NaN.
//   less*, equal        are false if either argument is NaN.
//   multiply_add        rounds once or twice, so it is only for limits that allow for both.
//   fused_multiply_add  rounds once.
//   to_bits             puts lane i in bit i. from_bits undoes it, and ignores higher bits.
//   sign_bits<kBytes>   puts the top bit of lane i in bit i, for lanes of that width.
//   packed_sign_bits    does the same for two vectors of 16-bit lanes. It is optional.
//   saturate_to_halves  clamps two vectors of signed 32-bit lanes into one of 16, in any order.
//   saturate_to_bytes   does the same from 16 bits to 8.
//   high_words          puts the top halves of two vectors of 64-bit lanes into one, in any order.
//   in_order_after_*    put bytes in order: first after both saturations, then after high_words.
//   look_up             replaces each byte, from 0 to 15, by that entry of a table.
//   nonzero_bytes       sets bit i if byte i of 64 is not zero.
//   multiply_pairs      multiplies signed 16-bit lanes, and adds neighbours into 32-bit ones.
//   load_*              widen kLanes codes to doubles, at any alignment.
//   *_as_floats         widen 2 * kLanes codes to floats.
//   load_signed_bytes   widens bytes, with their signs, to fill a vector of 16-bit words.
//   narrow              rounds two vectors of doubles into one of floats.
constexpr int kLanes = 2;
using Bits = std::uint64_t __attribute__((vector_size(kLanes * sizeof(double))));

#if defined(__x86_64__)

using Vector = __m128d;
using Mask = __m128d;
constexpr bool kHasWordMinimum = false, kConvertsFloat16 = false;

inline Vector broadcast(double x) { return _mm_set1_pd(x); }
inline Vector max(Vector x, Vector y) { return _mm_max_pd(x, y); }
inline Vector min(Vector x, Vector y) { return _mm_min_pd(x, y); }
inline Vector sqrt(Vector x) { return _mm_sqrt_pd(x); }

inline Mask less(Vector x, Vector y) { return _mm_cmplt_pd(x, y); }
inline Mask less_equal(Vector x, Vector y) { return _mm_cmple_pd(x, y); }
inline Mask equal(Vector x, Vector y) { return _mm_cmpeq_pd(x, y); }
inline Mask either_nan(Vector x, Vector y) { return _mm_cmpunord_pd(x, y); }

inline Mask both(Mask x, Mask y) { return _mm_and_pd(x, y); }
inline Mask either(Mask x, Mask y) { return _mm_or_pd(x, y); }
inline Mask invert(Mask x) { return _mm_castsi128_pd(~_mm_castpd_si128(x)); }
inline Vector select(Mask mask, Vector yes, Vector no) {
  return _mm_or_pd(_mm_and_pd(mask, yes), _mm_andnot_pd(mask, no));
}

inline std::uint64_t to_bits(Mask mask) { return static_cast<unsigned>(_mm_movemask_pd(mask)); }
inline Mask from_bits(std::uint64_t bits) {
  const __m128i lane_bit = _mm_setr_epi32(1, 1, 2, 2);
  const __m128i spread = _mm_set1_epi32(static_cast<int>(bits));
  return _mm_castsi128_pd(_mm_cmpeq_epi32(spread & lane_bit, lane_bit));
}

template <int kBytes>
inline std::uint64_t sign_bits(Bits bits) {
  const auto x = __builtin_bit_cast(__m128i, bits);
  return static_cast<unsigned>(kBytes == 1   ? _mm_movemask_epi8(x)
                               : kBytes == 2 ? _mm_movemask_epi8(_mm_packs_epi16(x, __m128i{}))
                               : kBytes == 4 ? _mm_movemask_ps(_mm_castsi128_ps(x))
                                             : _mm_movemask_pd(_mm_castsi128_pd(x)));
}

inline Bits saturate_to_halves(Bits x, Bits y) {
  return Bits(_mm_packs_epi32(__m128i(x), __m128i(y)));
}
inline Bits saturate_to_bytes(Bits x, Bits y) {
  return Bits(_mm_packs_epi16(__m128i(x), __m128i(y)));
}
inline Bits high_words(Bits x, Bits y) { return Bits(_mm_shuffle_ps(__m128(x), __m128(y), 0xdd)); }

inline Bits look_up(const std::uint8_t (&table)[16], Bits rows) {
  Bits found{};
  for (int half = 0; half < 2; ++half) {
    for (int at = 0; at < 64; at += 8)
      found[half] |= std::uint64_t{table[rows[half] >> at & 15]} << at;
  }
  return found;
}

inline std::uint64_t nonzero_bytes(const std::byte* bytes) {
  std::uint64_t zeros = 0;
  for (int quarter = 0; quarter < 4; ++quarter) {
    const __m128i loaded = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes) + quarter);
    const std::uint64_t found = _mm_movemask_epi8(_mm_cmpeq_epi8(loaded, __m128i{}));
    zeros |= found << 16 * quarter;
  }
  return ~zeros;
}

inline Vector load_float32(const std::byte* codes) {
  return _mm_cvtps_pd(_mm_castsi128_ps(_mm_loadu_si64(codes)));
}

// Each code goes to the top of a 32-bit lane.
inline __m128i load_halves(const std::byte* codes) {
  int pair;
  __builtin_memcpy(&pair, codes, sizeof pair);
  return _mm_unpacklo_epi16(__m128i{}, _mm_cvtsi32_si128(pair));
}
inline Vector load_bfloat16(const std::byte* codes) {
  return _mm_cvtps_pd(_mm_castsi128_ps(load_halves(codes)));
}

using Floats = __m128;

inline Floats max(Floats x, Floats y) { return _mm_max_ps(x, y); }
inline Floats min(Floats x, Floats y) { return _mm_min_ps(x, y); }
inline Floats sqrt(Floats x) { return _mm_sqrt_ps(x); }

inline Floats multiply_add(Floats x, Floats y, Floats z) { return x * y + z; }
inline Vector multiply_add(Vector x, Vector y, Vector z) { return x * y + z; }

// The product of two floats is exact in a double. Its sum is rounded to odd, after which the
// rounding to float is that of the exact sum (Boldo and Melquiond, 2008).
inline Floats fused_in_low_half(Floats x, Floats y, Floats z) {
  const Vector product = _mm_cvtps_pd(x) * _mm_cvtps_pd(y), addend = _mm_cvtps_pd(z);
  const Vector sum = product + addend, added = sum - product;
  const Vector lost = (product - (sum - added)) + (addend - added);
  const Bits is_inexact = Bits(either(less(lost, Vector{}), less(Vector{}, lost))) >> 63;
  const Bits is_too_large = (Bits(lost) ^ Bits(sum)) >> 63 & is_inexact;
  return _mm_cvtpd_ps(Vector((Bits(sum) - is_too_large) | is_inexact));
}
[[gnu::noinline]] Floats fused_in_doubles(Floats x, Floats y, Floats z) {
  const auto high = [](Floats floats) { return _mm_movehl_ps(floats, floats); };
  return _mm_movelh_ps(fused_in_low_half(x, y, z), fused_in_low_half(high(x), high(y), high(z)));
}
// Factors of 12 bits have an exact product, unless it underflows or overflows.
[[gnu::always_inline]] inline Floats fused_multiply_add(Floats x, Floats y, Floats z) {
  using Words = std::uint32_t __attribute__((vector_size(sizeof(Floats))));
  const Floats product = x * y;
  const auto is_normal = (Words(product) << 1) - (2u << 24) < (253u << 24);
  const auto are_short = (Words(x) | Words(y)) << 20 == 0;
  const auto is_exact = (is_normal & are_short) | (x == 0) | (y == 0);
  return _mm_movemask_ps(Floats(is_exact)) == 0xf ? product + z : fused_in_doubles(x, y, z);
}

// With its fields moved into place, a code is a float32 that is 2^112 too small.
inline Floats as_small_floats(__m128i high_halves) {
  const __m128i fields = _mm_srai_epi32(high_halves, 3) & _mm_set1_epi32(~0x70000000);
  const __m128i top_exponent = _mm_set1_epi32(0x0f800000);
  const __m128i special = _mm_cmpeq_epi32(fields & top_exponent, top_exponent);
  return _mm_castsi128_ps(fields | (special & _mm_set1_epi32(0x7f800000)));
}
inline Vector load_float16(const std::byte* codes) {
  return _mm_cvtps_pd(as_small_floats(load_halves(codes))) * 0x1p112;
}
inline Floats float16_as_floats(const std::byte* codes) {
  return as_small_floats(_mm_unpacklo_epi16(__m128i{}, _mm_loadu_si64(codes))) * 0x1p112f;
}
inline Floats bfloat16_as_floats(const std::byte* codes) {
  return _mm_castsi128_ps(_mm_unpacklo_epi16(__m128i{}, _mm_loadu_si64(codes)));
}
inline Vector widen_half(Floats x, bool high) {
  return _mm_cvtps_pd(high ? _mm_movehl_ps(x, x) : x);
}
inline Floats narrow(Vector low, Vector high) {
  return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
}
inline Bits multiply_pairs(Bits x, Bits y) { return Bits(_mm_madd_epi16(__m128i(x), __m128i(y))); }
inline __m128i load_signed_bytes(const std::byte* codes) {
  return _mm_srai_epi16(_mm_unpacklo_epi8(__m128i{}, _mm_loadu_si64(codes)), 8);
}

#else

using Vector = float64x2_t;
using Mask = uint64x2_t;
constexpr bool kHasWordMinimum = true, kConvertsFloat16 = true;

inline Vector broadcast(double x) { return vdupq_n_f64(x); }
inline Vector max(Vector x, Vector y) { return vbslq_f64(vcgtq_f64(x, y), x, y); }
inline Vector min(Vector x, Vector y) { return vbslq_f64(vcltq_f64(x, y), x, y); }
inline Vector sqrt(Vector x) { return vsqrtq_f64(x); }

inline Mask less(Vector x, Vector y) { return vcltq_f64(x, y); }
inline Mask less_equal(Vector x, Vector y) { return vcleq_f64(x, y); }
inline Mask equal(Vector x, Vector y) { return vceqq_f64(x, y); }
inline Mask either_nan(Vector x, Vector y) { return ~(equal(x, x) & equal(y, y)); }

inline Mask both(Mask x, Mask y) { return x & y; }
inline Mask either(Mask x, Mask y) { return x | y; }
inline Mask invert(Mask x) { return ~x; }
inline Vector select(Mask mask, Vector yes, Vector no) { return vbslq_f64(mask, yes, no); }

inline std::uint64_t to_bits(Mask mask) { return vaddvq_u64(mask & Mask{1, 2}); }
inline Mask from_bits(std::uint64_t bits) { return vtstq_u64(vdupq_n_u64(bits), Mask{1, 2}); }

template <int kBytes>
inline std::uint64_t sign_bits(Bits bits) {
  if constexpr (kBytes == 1) {
    const uint8x16_t lane_bit = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    const uint8x16_t set = vcltzq_s8(__builtin_bit_cast(int8x16_t, bits)) & lane_bit;
    return vaddv_u8(vget_low_u8(set)) | vaddv_u8(vget_high_u8(set)) << 8;
  } else if constexpr (kBytes == 2) {
    const uint16x8_t lane_bit = {1, 2, 4, 8, 16, 32, 64, 128};
    return vaddvq_u16(vcltzq_s16(__builtin_bit_cast(int16x8_t, bits)) & lane_bit);
  } else if constexpr (kBytes == 4) {
    return vaddvq_u32(vcltzq_s32(__builtin_bit_cast(int32x4_t, bits)) & uint32x4_t{1, 2, 4, 8});
  } else {
    return to_bits(vcltzq_s64(__builtin_bit_cast(int64x2_t, bits)));
  }
}

inline Bits saturate_to_halves(Bits x, Bits y) {
  return Bits(vqmovn_high_s32(vqmovn_s32(int32x4_t(x)), int32x4_t(y)));
}
inline Bits saturate_to_bytes(Bits x, Bits y) {
  return Bits(vqmovn_high_s16(vqmovn_s16(int16x8_t(x)), int16x8_t(y)));
}
inline Bits high_words(Bits x, Bits y) { return Bits(vuzp2q_u32(uint32x4_t(x), uint32x4_t(y))); }

inline Bits look_up(const std::uint8_t (&table)[16], Bits rows) {
  return Bits(vqtbl1q_u8(vld1q_u8(table), uint8x16_t(rows)));
}

inline uint8x8_t load_eight_bytes(const std::byte* bytes) {
  return vld1_u8(reinterpret_cast<const std::uint8_t*>(bytes));
}

inline std::uint64_t nonzero_bytes(const std::byte* bytes) {
  const uint8x8_t lane_bit = {1, 2, 4, 8, 16, 32, 64, 128};
  std::uint64_t bits = 0;
  for (int i = 0; i < 64; i += 8) {
    const uint8x8_t loaded = load_eight_bytes(bytes + i);
    bits |= std::uint64_t{vaddv_u8(vtst_u8(loaded, loaded) & lane_bit)} << i;
  }
  return bits;
}

inline Vector load_float32(const std::byte* codes) {
  return vcvt_f64_f32(vreinterpret_f32_u8(load_eight_bytes(codes)));
}

inline uint16x4_t load_halves(const std::byte* codes) {
  std::uint32_t pair;
  __builtin_memcpy(&pair, codes, sizeof pair);
  return vcreate_u16(pair);
}
inline Vector load_bfloat16(const std::byte* codes) {
  return vcvt_f64_f32(vget_low_f32(vreinterpretq_f32_u32(vshll_n_u16(load_halves(codes), 16))));
}

inline Vector load_float16(const std::byte* codes) {
  return vcvt_f64_f32(vget_low_f32(vcvt_f32_f16(vreinterpret_f16_u16(load_halves(codes)))));
}

using Floats = float32x4_t;

inline Floats max(Floats x, Floats y) { return vbslq_f32(vcgtq_f32(x, y), x, y); }
inline Floats min(Floats x, Floats y) { return vbslq_f32(vcltq_f32(x, y), x, y); }
inline Floats sqrt(Floats x) { return vsqrtq_f32(x); }

inline Floats multiply_add(Floats x, Floats y, Floats z) { return vfmaq_f32(z, x, y); }
inline Vector multiply_add(Vector x, Vector y, Vector z) { return vfmaq_f64(z, x, y); }
inline Floats fused_multiply_add(Floats x, Floats y, Floats z) { return vfmaq_f32(z, x, y); }

inline Floats float16_as_floats(const std::byte* codes) {
  return vcvt_f32_f16(vreinterpret_f16_u8(load_eight_bytes(codes)));
}
inline Floats bfloat16_as_floats(const std::byte* codes) {
  return vreinterpretq_f32_u32(vshll_n_u16(vreinterpret_u16_u8(load_eight_bytes(codes)), 16));
}
inline Vector widen_half(Floats x, bool high) {
  return high ? vcvt_high_f64_f32(x) : vcvt_f64_f32(vget_low_f32(x));
}
inline Floats narrow(Vector low, Vector high) { return vcvt_high_f32_f64(vcvt_f32_f64(low), high); }
inline Bits multiply_pairs(Bits x, Bits y) {
  const int16x8_t first = int16x8_t(x), second = int16x8_t(y);
  return Bits(vpaddq_s32(vmull_s16(vget_low_s16(first), vget_low_s16(second)),
                         vmull_high_s16(first, second)));
}
inline int16x8_t load_signed_bytes(const std::byte* codes) {
  return vmovl_s8(vreinterpret_s8_u8(load_eight_bytes(codes)));
}

#endif

inline Bits in_order_after_saturating(Bits bytes) { return bytes; }
inline Bits in_order_after_high_words(Bits bytes) { return bytes; }

inline Vector load_int32(const std::byte* codes) {
  std::int32_t x[2];
  __builtin_memcpy(x, codes, sizeof x);
  return Vector{double(x[0]), double(x[1])};
}

// Loads 2 * kLanes integers of type int8_t, uint8_t or int16_t.
template <typename Code>
inline Floats integers_as_floats(const std::byte* codes) {
  Code x[4];
  __builtin_memcpy(x, codes, sizeof x);
  return Floats{float(x[0]), float(x[1]), float(x[2]), float(x[3])};
}

}  // namespace simd
}  // namespace
}  // namespace ulpcheck
