// SIMD primitives for AVX2. baseline.hpp specifies them.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

namespace ulpcheck {
namespace {
namespace simd {

constexpr int kLanes = 4;
constexpr bool kHasWordMinimum = true, kConvertsFloat16 = true;
using Vector = __m256d;
using Mask = __m256d;
using Bits = std::uint64_t __attribute__((vector_size(sizeof(Vector))));

inline Vector broadcast(double x) { return _mm256_set1_pd(x); }
inline Vector max(Vector x, Vector y) { return _mm256_max_pd(x, y); }
inline Vector min(Vector x, Vector y) { return _mm256_min_pd(x, y); }
inline Vector sqrt(Vector x) { return _mm256_sqrt_pd(x); }

inline Mask less(Vector x, Vector y) { return _mm256_cmp_pd(x, y, _CMP_LT_OQ); }
inline Mask less_equal(Vector x, Vector y) { return _mm256_cmp_pd(x, y, _CMP_LE_OQ); }
inline Mask equal(Vector x, Vector y) { return _mm256_cmp_pd(x, y, _CMP_EQ_OQ); }
inline Mask either_nan(Vector x, Vector y) { return _mm256_cmp_pd(x, y, _CMP_UNORD_Q); }

inline Mask both(Mask x, Mask y) { return _mm256_and_pd(x, y); }
inline Mask either(Mask x, Mask y) { return _mm256_or_pd(x, y); }
inline Mask invert(Mask x) { return _mm256_castsi256_pd(~_mm256_castpd_si256(x)); }
inline Vector select(Mask mask, Vector yes, Vector no) { return _mm256_blendv_pd(no, yes, mask); }

inline std::uint64_t to_bits(Mask mask) { return static_cast<unsigned>(_mm256_movemask_pd(mask)); }
inline Mask from_bits(std::uint64_t bits) {
  const __m256i lane_bit = _mm256_setr_epi64x(1, 2, 4, 8);
  const __m256i spread = _mm256_set1_epi64x(static_cast<long long>(bits));
  return _mm256_castsi256_pd(_mm256_cmpeq_epi64(spread & lane_bit, lane_bit));
}

template <int kBytes>
inline std::uint64_t sign_bits(Bits bits) {
  const auto x = __builtin_bit_cast(__m256i, bits);
  const __m128i low = _mm256_castsi256_si128(x), high = _mm256_extracti128_si256(x, 1);
  return static_cast<unsigned>(kBytes == 1   ? _mm256_movemask_epi8(x)
                               : kBytes == 2 ? _mm_movemask_epi8(_mm_packs_epi16(low, high))
                               : kBytes == 4 ? _mm256_movemask_ps(_mm256_castsi256_ps(x))
                                             : _mm256_movemask_pd(_mm256_castsi256_pd(x)));
}

// Packing saturates, and so keeps the signs. It works on each half of a vector apart.
#define ULPCHECK_PACKS_SIGN_BITS
inline std::uint64_t packed_sign_bits(Bits x, Bits y) {
  const __m256i bytes = _mm256_packs_epi16(__m256i(x), __m256i(y));
  return sign_bits<1>(Bits(_mm256_permute4x64_epi64(bytes, 0xd8)));
}
inline Bits saturate_to_halves(Bits x, Bits y) {
  return Bits(_mm256_packs_epi32(__m256i(x), __m256i(y)));
}
inline Bits saturate_to_bytes(Bits x, Bits y) {
  return Bits(_mm256_packs_epi16(__m256i(x), __m256i(y)));
}
inline Bits in_order_after_saturating(Bits bytes) {
  const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  return Bits(_mm256_permutevar8x32_epi32(__m256i(bytes), order));
}
inline Bits high_words(Bits x, Bits y) {
  return Bits(_mm256_shuffle_ps(__m256(x), __m256(y), 0xdd));
}
inline Bits in_order_after_high_words(Bits bytes) {
  const __m128i order = _mm_setr_epi16(0x100, 0x504, 0x302, 0x706, 0x908, 0xd0c, 0xb0a, 0xf0e);
  return Bits(_mm256_shuffle_epi8(__m256i(bytes), _mm256_broadcastsi128_si256(order)));
}

inline Bits look_up(const std::uint8_t (&table)[16], Bits rows) {
  const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
  return Bits(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), __m256i(rows)));
}

inline std::uint64_t nonzero_bytes(const std::byte* bytes) {
  const auto zeros = [&](int half) -> std::uint64_t {
    const __m256i loaded = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes) + half);
    return static_cast<unsigned>(_mm256_movemask_epi8(_mm256_cmpeq_epi8(loaded, __m256i{})));
  };
  return ~(zeros(0) | zeros(1) << 32);
}

inline Vector load_float32(const std::byte* codes) {
  return _mm256_cvtps_pd(_mm_loadu_ps(reinterpret_cast<const float*>(codes)));
}

inline Vector load_int32(const std::byte* codes) {
  return _mm256_cvtepi32_pd(_mm_loadu_si128(reinterpret_cast<const __m128i*>(codes)));
}

inline Vector load_bfloat16(const std::byte* codes) {
  return _mm256_cvtps_pd(_mm_castsi128_ps(_mm_unpacklo_epi16(__m128i{}, _mm_loadu_si64(codes))));
}

inline Vector load_float16(const std::byte* codes) {
  return _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadu_si64(codes)));
}

using Floats = __m256;

inline Floats max(Floats x, Floats y) { return _mm256_max_ps(x, y); }
inline Floats min(Floats x, Floats y) { return _mm256_min_ps(x, y); }
inline Floats sqrt(Floats x) { return _mm256_sqrt_ps(x); }

inline Floats multiply_add(Floats x, Floats y, Floats z) { return _mm256_fmadd_ps(x, y, z); }
inline Vector multiply_add(Vector x, Vector y, Vector z) { return _mm256_fmadd_pd(x, y, z); }
inline Floats fused_multiply_add(Floats x, Floats y, Floats z) { return multiply_add(x, y, z); }

inline __m128i load_sixteen_bytes(const std::byte* bytes) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes));
}
#define ULPCHECK_LOADS_IN_HALVES
inline Bits load_in_halves(const std::byte* bytes) {
  return Bits(_mm256_set_m128i(load_sixteen_bytes(bytes + 16), load_sixteen_bytes(bytes)));
}
inline Floats float16_as_floats(const std::byte* codes) {
  return _mm256_cvtph_ps(load_sixteen_bytes(codes));
}
inline Floats bfloat16_as_floats(const std::byte* codes) {
  const __m256i places = _mm256_setr_epi32(0x01008080, 0x03028080, 0x05048080, 0x07068080,
                                           0x09088080, 0x0b0a8080, 0x0d0c8080, 0x0f0e8080);
  const __m256i twice = _mm256_broadcastsi128_si256(load_sixteen_bytes(codes));
  return _mm256_castsi256_ps(_mm256_shuffle_epi8(twice, places));
}
template <typename Code>
inline Floats integers_as_floats(const std::byte* codes) {
  const auto* start = reinterpret_cast<const __m128i*>(codes);
  return _mm256_cvtepi32_ps(sizeof(Code) == 2 ? _mm256_cvtepi16_epi32(_mm_loadu_si128(start))
                            : Code(-1) < 0    ? _mm256_cvtepi8_epi32(_mm_loadl_epi64(start))
                                              : _mm256_cvtepu8_epi32(_mm_loadl_epi64(start)));
}
inline Vector widen_half(Floats x, bool high) {
  return _mm256_cvtps_pd(high ? _mm256_extractf128_ps(x, 1) : _mm256_castps256_ps128(x));
}
inline Floats narrow(Vector low, Vector high) {
  return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}
inline Bits multiply_pairs(Bits x, Bits y) {
  return Bits(_mm256_madd_epi16(__m256i(x), __m256i(y)));
}
inline __m256i load_signed_bytes(const std::byte* codes) {
  return _mm256_cvtepi8_epi16(load_sixteen_bytes(codes));
}

}  // namespace simd
}  // namespace
}  // namespace ulpcheck
