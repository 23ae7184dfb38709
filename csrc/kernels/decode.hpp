// Converts stored codes to doubles. That is exact, except for integers beyond 2^53.
#pragma once

#include "kernels/blocks.hpp"

namespace ulpcheck {
namespace {

template <int kBytes, simd::Vector (*load_codes)(const std::byte*)>
bool widen(const std::byte* codes, int words, double* values) {
  constexpr int kLineLanes = 64 / kBytes;
  for (int line = 0; line < words * kWordLanes; line += kLineLanes) {
    prefetch_ahead(codes + line * kBytes, kBytes);
    for (int i = 0; i < kLineLanes; i += kLanes) {
      store(values + line + i, load_codes(codes + (line + i) * kBytes));
    }
  }
  return true;
}

// For conversions that compilers vectorise from a plain loop. convert(code, odd) returns the value,
// and sets bits of `odd` for a code with stray bits or an integer beyond 2^50.
template <typename Code, typename Convert>
[[gnu::always_inline]] inline bool convert_each(const std::byte* __restrict codes, int words,
                                                double* __restrict values, Convert convert) {
  Code odd = 0;
  for (int lane = 0; lane < words * kWordLanes; ++lane) {
    Code code;
    __builtin_memcpy(&code, codes + lane * sizeof code, sizeof code);
    values[lane] = convert(code, odd);
  }
  return odd == 0;
}

// Decodes a float of up to 8 bits through float32, driven by its Format alone.
bool decode_small_float(const Format& format, const std::byte* codes, int words, double* values) {
  using Code = std::uint8_t;
  constexpr int kNan = 0x7fc00000, kInf = 0x7f800000, kNoCode = 1 << 8;
  const int bits = format.bits, fraction_bits = format.fraction_bits;
  const int sign_bit = 1 << (bits - 1), least_normal = 1 << fraction_bits;
  const int rebias = (126 + format.min_exponent) << 23;
  const float min_ulp = __builtin_bit_cast(float, rebias - ((fraction_bits - 1) << 23));
  const int infinity = format.specials == Specials::kIeee ? sign_bit - least_normal : kNoCode;
  const int last_number = format.specials == Specials::kNanAtTop ? sign_bit - 2 : infinity;
  const int lone_nan = format.specials == Specials::kNanAtNegativeZero ? sign_bit : kNoCode;
  const Code stray_bits = static_cast<Code>(~0u << bits);

  return convert_each<Code>(codes, words, values, [=](Code code, Code& odd) {
    odd |= code & stray_bits;
    const int magnitude = code & (sign_bit - 1);
    const int normal = (magnitude << (23 - fraction_bits)) + rebias;
    const int subnormal = __builtin_bit_cast(int, static_cast<float>(magnitude) * min_ulp);
    int single = magnitude < least_normal ? subnormal : normal;
    single = magnitude == infinity ? kInf : single;
    single = ((magnitude > last_number) | (code == lone_nan)) ? kNan : single;
    const unsigned sign = static_cast<unsigned>(code & sign_bit) << (32 - bits);
    return __builtin_bit_cast(float, static_cast<unsigned>(single) | sign);
  });
}

bool decode_float(const Format& format, const std::byte* codes, int words, double* values) {
  if (format.bytes == 8) {
    __builtin_memcpy(values, codes, words * kWordLanes * sizeof(double));
    return true;
  }
  if (format.bytes == 4) return widen<4, simd::load_float32>(codes, words, values);
  if (format.fields == Fields::kFixedPoint) {
    const double unit = 1.0 / (1 << format.fraction_bits);
    return convert_each<std::int8_t>(codes, words, values,
                                     [=](int code, std::int8_t&) { return code * unit; });
  }
  if (format.fields == Fields::kExponentOnly) {
    const int rebias = 1023 + format.min_exponent;
    return convert_each<std::uint8_t>(codes, words, values, [=](std::uint64_t code, std::uint8_t&) {
      return code == 255 ? __builtin_nan("") : __builtin_bit_cast(double, (code + rebias) << 52);
    });
  }
  if (format.bytes == 1) return decode_small_float(format, codes, words, values);
  if (format.fraction_bits == 7) return widen<2, simd::load_bfloat16>(codes, words, values);
  return widen<2, simd::load_float16>(codes, words, values);
}

template <typename Code>
bool decode_whole(const std::byte* codes, int words, double* values) {
  return convert_each<Code>(codes, words, values, [](Code code, Code& odd) {
    if constexpr (sizeof code == 8) odd |= (code < 1 ? code ^ (code >> 63) : code) >> 50;
    return static_cast<double>(code);
  });
}

bool decode_sub_byte(const Format& format, const std::byte* codes, int words, double* values) {
  const int bits = format.bits, sign_bit = format.kind == Kind::kSigned ? 1 << (bits - 1) : 0;
  return convert_each<std::uint8_t>(codes, words, values, [=](int code, std::uint8_t& odd) {
    odd |= static_cast<std::uint8_t>(code >> bits);
    return ((code & ((1 << bits) - 1)) ^ sign_bit) - sign_bit;
  });
}

template <typename Signed, typename Unsigned>
bool decode_integer(const Format& format, const std::byte* codes, int words, double* values) {
  return format.kind == Kind::kSigned ? decode_whole<Signed>(codes, words, values)
                                      : decode_whole<Unsigned>(codes, words, values);
}

bool decode(const Format& format, const std::byte* codes, int words, double* values) {
  if (format.kind == Kind::kFloat) return decode_float(format, codes, words, values);
  if (format.kind == Kind::kBool) {
    return convert_each<std::uint8_t>(codes, words, values,
                                      [](int code, std::uint8_t&) { return code < 1 ? code : 1; });
  }
  switch (format.bits) {
    case 64:
      return decode_integer<std::int64_t, std::uint64_t>(format, codes, words, values);
    case 32:
      return decode_integer<std::int32_t, std::uint32_t>(format, codes, words, values);
    case 16:
      return decode_integer<std::int16_t, std::uint16_t>(format, codes, words, values);
    case 8:
      return decode_integer<std::int8_t, std::uint8_t>(format, codes, words, values);
    default:
      return decode_sub_byte(format, codes, words, values);
  }
}

void split_complex(const double* __restrict interleaved, int words, double* __restrict real,
                   double* __restrict imaginary) {
  for (int lane = 0; lane < words * kWordLanes; ++lane) {
    real[lane] = interleaved[2 * lane];
    imaginary[lane] = interleaved[2 * lane + 1];
  }
}

}  // namespace
}  // namespace ulpcheck
