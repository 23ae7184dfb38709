#include "core/format.hpp"

#include <algorithm>

namespace ulpcheck {
namespace {

using enum Kind;
using enum Specials;

constexpr double largest(int fraction_bits, int max_exponent) {
  return (2 - exp2(-fraction_bits)) * exp2(max_exponent);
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

    // The scale of a block in the OCP microscaling formats, and their integer element.
    {"float8_e8m0fnu",  kFloat,    1,  8,  0,  -127, exp2(127),  kNanAtTop, false, Fields::kExponentOnly},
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

}  // namespace

std::span<const Format> formats() { return kFormats; }

const Format* find_format(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &Format::name);
  return found == std::end(kFormats) ? nullptr : found;
}

double ulp(const Format& format, double x) {
  if (!is_float(format)) return 1;
  if (format.fields == Fields::kFixedPoint) return exp2(-format.fraction_bits);
  return exp2(std::max(ilog2(x), format.min_exponent) - format.fraction_bits);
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
