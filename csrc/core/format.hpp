// The precision table: every number format that ulpcheck reads, as a row of data.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

namespace ulpcheck {

// The exponent field of `x`: floor(log2(|x|)) if it is normal, -1023 if zero or subnormal.
constexpr int ilog2(double x) {
  return static_cast<int>(std::bit_cast<std::uint64_t>(x) >> 52 & 0x7ff) - 1023;
}

// 2^n for n up to 1023, written into the exponent field. Zero below -1074.
constexpr double exp2(int n) {
  if (n < -1074) return 0;
  return std::bit_cast<double>(n < -1022 ? std::uint64_t{1} << (n + 1074)
                                         : static_cast<std::uint64_t>(n + 1023) << 52);
}

enum class Kind { kBool, kUnsigned, kSigned, kFloat };

// The codes that a format sets aside for values that are not finite.
enum class Specials {
  kNone,
  kIeee,               // The highest exponent holds the infinities and the NaNs.
  kNanAtTop,           // No infinity. NaN has every exponent and fraction bit set.
  kNanAtNegativeZero,  // No infinity. NaN takes the place of -0.
};

enum class Fields {
  kSignExponentFraction,
  kExponentOnly,  // A power of two. There is no zero.
  kFixedPoint,    // Two's complement, so the range reaches one ULP further below zero.
};

struct Format {
  const char* name;  // As in NumPy and ml_dtypes.
  Kind kind;
  int bytes;  // Of storage. A format below 8 bits lies in the low bits of one byte.
  int bits;

  // Floats only.
  int fraction_bits = 0;
  int min_exponent = 0;  // Of the smallest normal number.
  double max = 0;
  Specials specials = Specials::kNone;
  bool may_flush = false;  // Whether the TOSA specification lets subnormals become zero.
  Fields fields = Fields::kSignExponentFraction;
};

std::span<const Format> formats();

// Null if there is none of this name.
const Format* find_format(std::string_view name);

inline bool is_float(const Format& format) { return format.kind == Kind::kFloat; }

// The unit in the last place of `format` at the finite value `x`. That of an integer is 1.
double ulp(const Format& format, double x);

// Whether every finite value of the float format `narrow` is also one of `wide`.
bool holds(const Format& wide, const Format& narrow);

// Whether `code` sets bits that a format narrower than its byte does not have.
bool has_stray_bits(const Format& format, std::uint8_t code);

}  // namespace ulpcheck
