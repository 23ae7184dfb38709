#include "model/format.hpp"

#include <algorithm>
#include <cmath>

namespace ulpcheck {
namespace {

using enum Kind;
using enum Specials;

constexpr double largest(int fraction_bits, int max_exponent) {
  return (2 - power_of_two(-fraction_bits)) * power_of_two(max_exponent);
}

// clang-format off
constexpr Format kFormats[] = {
    // name              kind   bytes bits fraction min exp. max                specials    may flush
    {"float64",         kFloat,    8, 64, 52, -1022, largest(52, 1023), kIeee,              true},
    {"float32",         kFloat,    4, 32, 23,  -126, largest(23, 127),  kIeee,              true},
    {"tfloat32",        kFloat,    4, 32, 10,  -126, largest(10, 127),  kIeee,              true},
    {"bfloat16",        kFloat,    2, 16,  7,  -126, largest(7, 127),   kIeee,              true},
    {"float16",         kFloat,    2, 16, 10,   -14, 65504,             kIeee,              true},
    {"float8_e5m2",     kFloat,    1,  8,  2,   -14, 57344,             kIeee,              false},
    {"float8_e4m3fn",   kFloat,    1,  8,  3,    -6, 448,               kNanAtTop,          false},
    {"float8_e5m2fnuz", kFloat,    1,  8,  2,   -15, 57344,             kNanAtNegativeZero, false},
    {"float8_e4m3fnuz", kFloat,    1,  8,  3,    -7, 240,               kNanAtNegativeZero, false},
    {"float8_e4m3",     kFloat,    1,  8,  3,    -6, 240,               kIeee,              false},
    {"float8_e3m4",     kFloat,    1,  8,  4,    -2, 15.5,              kIeee,              false},
    {"float8_e4m3b11fnuz", kFloat, 1,  8,  3,   -10, 30,                kNanAtNegativeZero, false},
    {"float6_e3m2fn",   kFloat,    1,  6,  2,    -2, 28,                kNone,              false},
    {"float6_e2m3fn",   kFloat,    1,  6,  3,     0, 7.5,               kNone,              false},
    {"float4_e2m1fn",   kFloat,    1,  4,  1,     0, 6,                 kNone,              false},

    // The block scale and the integer element of the OCP microscaling formats.
    {"float8_e8m0fnu",  kFloat,    1,  8,  0,  -127, power_of_two(127),  kNanAtTop, false, Fields::kExponentOnly},
    {"mxint8",          kFloat,    1,  8,  6,     0, 127.0 / 64, kNone,     false, Fields::kFixedPoint},

    {"int64", kSigned, 8, 64}, {"uint64", kUnsigned, 8, 64},
    {"int32", kSigned, 4, 32}, {"uint32", kUnsigned, 4, 32},
    {"int16", kSigned, 2, 16}, {"uint16", kUnsigned, 2, 16},
    {"int8",  kSigned, 1,  8}, {"uint8",  kUnsigned, 1,  8},
    {"int4",  kSigned, 1,  4}, {"uint4",  kUnsigned, 1,  4},
    {"int2",  kSigned, 1,  2}, {"uint2",  kUnsigned, 1,  2},
    {"bool",  kBool,   1,  8},
};
// clang-format on

// A float of one byte is decoded from its row alone, through float32. A wider one is decoded by the
// CPU's own instructions, so a new wide format also needs a loader in kernels/decode.hpp.
constexpr bool can_be_decoded(const Format& format) {
  if (format.kind != kFloat || format.fields != Fields::kSignExponentFraction) return true;
  if (format.bytes == 2) {
    return (format.fraction_bits == 7 && format.min_exponent == -126) ||
           (format.fraction_bits == 10 && format.min_exponent == -14);
  }
  if (format.bytes > 2) return format.min_exponent == (format.bytes == 4 ? -126 : -1022);
  const int reserved_codes =
      format.specials == kIeee ? 1 << format.fraction_bits : format.specials == kNanAtTop;
  return largest_code(format) == (1 << (format.bits - 1)) - 1 - reserved_codes &&
         format.min_exponent - format.fraction_bits >= -126 && format.max < 0x1p128;
}
static_assert(std::ranges::all_of(kFormats, can_be_decoded),
              "a row's maximum does not fit its fields, or its layout has no decoder");

}  // namespace

std::span<const Format> formats() { return kFormats; }

const Format* find_format(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &Format::name);
  return found == std::end(kFormats) ? nullptr : found;
}

double ulp(const Format& format, double x) {
  if (!is_float(format)) return 1;
  if (format.fields == Fields::kFixedPoint) return power_of_two(-format.fraction_bits);
  return power_of_two(std::max(ilog2(x), format.min_exponent) - format.fraction_bits);
}

double round_to(const Format& format, double x) {
  if (is_float(format)) {
    const double lowest = format.fields == Fields::kExponentOnly ? ulp(format, 0)
                          : format.fields == Fields::kFixedPoint ? -format.max - ulp(format, 0)
                                                                 : -format.max;
    x = std::clamp(x, lowest, format.max);
  }
  const double unit = ulp(format, x);
  return std::nearbyint(x / unit) * unit;
}

void unpack_codes(const std::uint8_t* __restrict packed, int bits, std::int64_t first_bit,
                  std::int64_t count, std::uint8_t* __restrict codes) {
  std::int64_t done = 0;
  // The two common widths go by whole bytes, which compilers vectorise.
  if (first_bit == 0 && bits == 4) {
    for (std::int64_t i = 0; i < count / 2; ++i, done += 2) {
      codes[2 * i] = packed[i] & 15;
      codes[2 * i + 1] = packed[i] >> 4;
    }
  } else if (first_bit == 0 && bits == 6) {
    for (std::int64_t i = 0; i < count / 4; ++i, done += 4) {
      const unsigned four = packed[3 * i] | packed[3 * i + 1] << 8 | packed[3 * i + 2] << 16;
      for (int k = 0; k < 4; ++k) codes[4 * i + k] = four >> 6 * k & 63;
    }
  }
  for (; done < count; ++done) {
    const std::int64_t low = first_bit + done * bits, high = low + bits - 1;
    codes[done] = (packed[low / 8] | packed[high / 8] << 8) >> low % 8 & ((1 << bits) - 1);
  }
}

bool holds(const Format& wide, const Format& narrow) {
  return is_float(wide) && is_float(narrow) && wide.fields == Fields::kSignExponentFraction &&
         wide.fraction_bits >= narrow.fraction_bits && wide.max >= narrow.max &&
         wide.min_exponent - wide.fraction_bits <= narrow.min_exponent - narrow.fraction_bits;
}

bool has_stray_bits(const Format& format, std::uint8_t code) {
  if (format.bits >= 8 || code >> format.bits == 0) return false;
  const bool sign_extended = static_cast<std::int8_t>(code) >> (format.bits - 1) == -1;
  return !(format.kind == kSigned && sign_extended);
}

}  // namespace ulpcheck
