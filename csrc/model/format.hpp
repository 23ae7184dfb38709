// Every number format that ulpcheck reads, as a row of a table.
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
constexpr double power_of_two(int n) {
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

inline std::size_t row_of(const Format& format) { return &format - formats().data(); }

const Format* find_format(std::string_view name);  // Null if there is none.

inline bool is_float(const Format& format) { return format.kind == Kind::kFloat; }

// The unit in the last place of `format` at the finite value `x`; 1 for an integer format.
double ulp(const Format& format, double x);

// The finite value of `format` that is nearest to `x`, with ties to even. An integer format is
// taken to have no limits. NaN stays NaN. This needs the default rounding mode.
double round_to(const Format& format, double x);

// The code of the largest finite value of a float that has a sign, an exponent and a fraction.
constexpr std::int64_t largest_code(const Format& format) {
  const int exponent = ilog2(format.max);
  const auto significand = format.max / power_of_two(exponent - format.fraction_bits);
  return (std::int64_t{exponent - format.min_exponent} << format.fraction_bits) +
         static_cast<std::int64_t>(significand);
}

// Whether every finite value of the float format `narrow` is also one of `wide`.
bool holds(const Format& wide, const Format& narrow);

// Unpacks `count` codes of `bits` bits to one byte each. Code i starts at bit first_bit + i * bits
// of the little-endian stream `packed`.
void unpack_codes(const std::uint8_t* packed, int bits, std::int64_t first_bit, std::int64_t count,
                  std::uint8_t* codes);

// Whether `code` sets bits that a format narrower than its byte does not have.
bool has_stray_bits(const Format& format, std::uint8_t code);

}  // namespace ulpcheck
