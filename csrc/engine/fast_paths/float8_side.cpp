#include "engine/fast_paths/float8_side.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

namespace ulpcheck {
namespace {

const float* values_of_codes(const Format& format, const Float8& float8) {
  struct Table {
    std::once_flag is_filled;
    float values[256];
  };
  static const auto tables = new Table[formats().size()];  // Threads may outlive a destructor.
  Table& table = tables[row_of(format)];
  std::call_once(table.is_filled, [&] {
    for (int code = INT8_MIN; code <= INT8_MAX; ++code) {
      const int magnitude = code & INT8_MAX;
      const int binade = std::max((magnitude >> format.fraction_bits) - 1, 0);
      double size = (magnitude - (binade << format.fraction_bits)) *
                    power_of_two(format.min_exponent + binade - format.fraction_bits);
      if (magnitude > largest_code(format)) size = INFINITY;
      if (magnitude > float8.last || code == float8.lone_nan) size = NAN;
      table.values[std::uint8_t(code)] = static_cast<float>(code < 0 ? -size : size);
    }
  });
  return table.values;
}

}  // namespace

std::optional<Side> float8_side(const Format& format) {
  constexpr int kFloat16ExponentBits = 5, kFloat16MinExponent = -14;
  const int shift = kFloat16ExponentBits - (7 - format.fraction_bits);
  if (shift < 0) return std::nullopt;
  // With five bits of exponent, the codes from 0x7c up are float16's infinity and NaNs.
  const bool shares_infinity = shift == 0 && format.specials == Specials::kIeee;
  const auto last =
      std::min<std::int64_t>(largest_code(format), shift ? 0x7f : 0x7b) + shares_infinity;
  const int copies_of_the_sign = 0x7fff & ~(0x7fff >> shift);
  const bool is_fnuz = format.specials == Specials::kNanAtNegativeZero;
  Float8 float8{
      .raise = static_cast<std::int16_t>(256 >> shift),
      .kept = static_cast<std::int16_t>(~copies_of_the_sign),
      .last = static_cast<std::int16_t>(last),
      .lone_nan = static_cast<std::int16_t>(is_fnuz ? INT8_MIN : 256),
      .scale = static_cast<float>(power_of_two(format.min_exponent - kFloat16MinExponent)),
      .values = nullptr};
  float8.values = values_of_codes(format, float8);
  return Side{nullptr, 0, Encoding::kFloat8, float8};
}

}  // namespace ulpcheck
