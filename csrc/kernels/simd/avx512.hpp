// SIMD primitives for AVX-512. baseline.hpp specifies them.
#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

namespace ulpcheck {
namespace {
namespace simd {

constexpr int kLanes = 8;
constexpr bool kHasWordMinimum = true, kConvertsFloat16 = true;
using Vector = __m512d;
using Mask = __mmask8;
using Bits = std::uint64_t __attribute__((vector_size(sizeof(Vector))));

// The zero-masking forms with a full mask compile to the plain instructions. The plain intrinsics
// set off a false warning about uninitialised values in GCC 12.
constexpr Mask kAll = 0xff;

inline Vector broadcast(double x) { return _mm512_set1_pd(x); }
inline Vector max(Vector x, Vector y) { return _mm512_maskz_max_pd(kAll, x, y); }
inline Vector min(Vector x, Vector y) { return _mm512_maskz_min_pd(kAll, x, y); }
inline Vector sqrt(Vector x) { return _mm512_maskz_sqrt_pd(kAll, x); }

inline Mask less(Vector x, Vector y) { return _mm512_cmp_pd_mask(x, y, _CMP_LT_OQ); }
inline Mask less_equal(Vector x, Vector y) { return _mm512_cmp_pd_mask(x, y, _CMP_LE_OQ); }
inline Mask equal(Vector x, Vector y) { return _mm512_cmp_pd_mask(x, y, _CMP_EQ_OQ); }
inline Mask either_nan(Vector x, Vector y) { return _mm512_cmp_pd_mask(x, y, _CMP_UNORD_Q); }

inline Mask both(Mask x, Mask y) { return _kand_mask8(x, y); }
inline Mask either(Mask x, Mask y) { return _kor_mask8(x, y); }
inline Mask invert(Mask x) { return _knot_mask8(x); }
inline Vector select(Mask mask, Vector yes, Vector no) {
  return _mm512_mask_blend_pd(mask, no, yes);
}

// Left to widen the mask itself, GCC 12 may spill it as one byte and read it back as more.
inline std::uint64_t to_bits(Mask mask) {
  std::uint64_t bits;
  asm("kmovb %1, %k0" : "=r"(bits) : "k"(mask));
  return bits;
}
inline Mask from_bits(std::uint64_t bits) { return static_cast<Mask>(bits); }

template <int kBytes>
inline std::uint64_t sign_bits(Bits bits) {
  const auto x = __builtin_bit_cast(__m512i, bits);
  std::uint64_t found;
  if constexpr (kBytes == 1) found = _mm512_movepi8_mask(x);
  if constexpr (kBytes == 2) asm("kmovd %1, %k0" : "=r"(found) : "k"(_mm512_movepi16_mask(x)));
  if constexpr (kBytes == 4) asm("kmovw %1, %k0" : "=r"(found) : "k"(_mm512_movepi32_mask(x)));
  if constexpr (kBytes == 8) found = to_bits(_mm512_movepi64_mask(x));
  return found;
}

// Packing works on each quarter of a vector apart.
inline Bits saturate_to_halves(Bits x, Bits y) {
  return Bits(_mm512_packs_epi32(__m512i(x), __m512i(y)));
}
inline Bits saturate_to_bytes(Bits x, Bits y) {
  return Bits(_mm512_packs_epi16(__m512i(x), __m512i(y)));
}
inline Bits in_order_after_saturating(Bits bytes) {
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return Bits(_mm512_maskz_permutexvar_epi32(0xffff, order, __m512i(bytes)));
}
inline Bits high_words(Bits x, Bits y) {
  const __m512i odd = _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
  return Bits(_mm512_permutex2var_epi32(__m512i(x), odd, __m512i(y)));
}
inline Bits in_order_after_high_words(Bits bytes) { return bytes; }

inline Bits look_up(const std::uint8_t (&table)[16], Bits rows) {
  const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
  return Bits(_mm512_shuffle_epi8(_mm512_maskz_broadcast_i32x4(0xffff, entries), __m512i(rows)));
}

inline std::uint64_t nonzero_bytes(const std::byte* bytes) {
  const __m512i loaded = _mm512_loadu_si512(bytes);
  return _mm512_test_epi8_mask(loaded, loaded);
}

inline Vector widen(__m256 floats) { return _mm512_maskz_cvtps_pd(kAll, floats); }
inline Vector load_float32(const std::byte* codes) {
  return widen(_mm256_loadu_ps(reinterpret_cast<const float*>(codes)));
}

inline Vector load_int32(const std::byte* codes) {
  return _mm512_maskz_cvtepi32_pd(kAll,
                                  _mm256_loadu_si256(reinterpret_cast<const __m256i*>(codes)));
}

inline __m128i load_halves(const std::byte* codes) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(codes));
}
inline Vector load_bfloat16(const std::byte* codes) {
  const __m256i words = _mm256_cvtepu16_epi32(load_halves(codes));
  return widen(_mm256_castsi256_ps(_mm256_slli_epi32(words, 16)));
}

inline Vector load_float16(const std::byte* codes) {
  return widen(_mm256_cvtph_ps(load_halves(codes)));
}

using Floats = __m512;

inline Floats max(Floats x, Floats y) { return _mm512_maskz_max_ps(0xffff, x, y); }
inline Floats min(Floats x, Floats y) { return _mm512_maskz_min_ps(0xffff, x, y); }
inline Floats sqrt(Floats x) { return _mm512_maskz_sqrt_ps(0xffff, x); }

inline Floats multiply_add(Floats x, Floats y, Floats z) { return _mm512_fmadd_ps(x, y, z); }
inline Vector multiply_add(Vector x, Vector y, Vector z) { return _mm512_fmadd_pd(x, y, z); }
inline Floats fused_multiply_add(Floats x, Floats y, Floats z) { return multiply_add(x, y, z); }

inline __m256i load_half_a_line(const std::byte* bytes) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes));
}
#define ULPCHECK_LOADS_IN_HALVES
inline Bits load_in_halves(const std::byte* bytes) {
  const __m512i low = _mm512_castsi256_si512(load_half_a_line(bytes));
  return Bits(_mm512_maskz_inserti64x4(kAll, low, load_half_a_line(bytes + 32), 1));
}
inline Floats float16_as_floats(const std::byte* codes) {
  return _mm512_maskz_cvtph_ps(0xffff, load_half_a_line(codes));
}
inline Floats bfloat16_as_floats(const std::byte* codes) {
  const __m512i places = _mm512_maskz_slli_epi32(
      0xffff, _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15), 16);
  const __m512i halves = _mm512_castsi256_si512(load_half_a_line(codes));
  return _mm512_castsi512_ps(_mm512_maskz_permutexvar_epi16(0xaaaaaaaa, places, halves));
}
template <typename Code>
inline Floats integers_as_floats(const std::byte* codes) {
  const __m512i words = sizeof(Code) == 2
                            ? _mm512_maskz_cvtepi16_epi32(0xffff, load_half_a_line(codes))
                        : Code(-1) < 0 ? _mm512_maskz_cvtepi8_epi32(0xffff, load_halves(codes))
                                       : _mm512_maskz_cvtepu8_epi32(0xffff, load_halves(codes));
  return _mm512_maskz_cvtepi32_ps(0xffff, words);
}
inline Vector widen_half(Floats x, bool high) {
  return _mm512_maskz_cvtps_pd(kAll, high ? _mm512_maskz_extractf32x8_ps(kAll, x, 1)
                                          : _mm512_maskz_extractf32x8_ps(kAll, x, 0));
}
inline Floats narrow(Vector low, Vector high) {
  const __m512 first = _mm512_castps256_ps512(_mm512_maskz_cvtpd_ps(kAll, low));
  return _mm512_insertf32x8(first, _mm512_maskz_cvtpd_ps(kAll, high), 1);
}
inline Bits multiply_pairs(Bits x, Bits y) {
  return Bits(_mm512_madd_epi16(__m512i(x), __m512i(y)));
}
inline __m512i load_signed_bytes(const std::byte* codes) {
  return _mm512_cvtepi8_epi16(load_half_a_line(codes));
}

}  // namespace simd
}  // namespace
}  // namespace ulpcheck
