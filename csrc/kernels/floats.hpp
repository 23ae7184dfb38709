// Vectors of float32, which have twice the lanes of Doubles.
#pragma once

#include "kernels/blocks.hpp"
#include "model/shuffle.hpp"

namespace ulpcheck {
namespace {

using simd::Floats;
using Words = std::int32_t __attribute__((vector_size(sizeof(Floats))));
using UnsignedWords = std::uint32_t __attribute__((vector_size(sizeof(Floats))));

constexpr int kFloatLanes = 2 * kLanes;

inline Words words_of(Floats x) { return __builtin_bit_cast(Words, x); }
inline Floats as_floats(Words x) { return __builtin_bit_cast(Floats, x); }
inline Floats repeated(float x) { return x - Floats{}; }

inline Floats abs(Floats x) { return as_floats(words_of(x) & INT32_MAX); }
inline Floats binade(Floats x) { return as_floats(words_of(x) & 0x7f800000); }

// Every other lane of two vectors, from lane kFirst. None leaves its 16 bytes, which is far faster,
// so the result is out of order until in_order() is applied.
template <int kFirst>
inline Floats every_other(Floats low, Floats high) {
  constexpr auto kPick = [](int lane) {
    return lane % 4 / 2 * kFloatLanes + lane / 4 * 4 + lane % 2 * 2 + kFirst;
  };
  return shuffle<kPick>(low, high);
}
inline Floats in_order(Floats x) {
  constexpr auto kPick = [](int pair) { return pair * 2 % kLanes + pair * 2 / kLanes; };
  return Floats(shuffle<kPick>(simd::Vector(x), simd::Vector(x)));
}

}  // namespace
}  // namespace ulpcheck
