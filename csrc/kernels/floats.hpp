// Vectors of float32, which have twice the lanes of Doubles.
#pragma once

#include "kernels/blocks.hpp"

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

}  // namespace
}  // namespace ulpcheck
