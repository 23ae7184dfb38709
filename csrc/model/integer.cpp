#include "model/integer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace ulpcheck {
namespace {

static_assert(std::endian::native == std::endian::little);

Integer magnitude(Integer n) { return n < 0 ? -n : n; }

}  // namespace

Integer read_integer(const Format& format, const std::byte* raw) {
  std::uint64_t code = 0;
  if (format.bytes == 8) {
    std::memcpy(&code, raw, 8);  // A fixed size makes the common case one load.
  } else {
    std::memcpy(&code, raw, format.bytes);
  }
  if (format.kind == Kind::kBool) return code != 0;
  if (format.kind == Kind::kUnsigned) return code;
  const int unused = 64 - format.bits;
  return static_cast<std::int64_t>(code << unused) >> unused;
}

double round_to_nearest(Integer n) {
  const auto narrow = static_cast<std::int64_t>(n);  // Converts in one instruction, not a call.
  return narrow == n ? static_cast<double>(narrow) : static_cast<double>(n);
}

double round_outward(Integer n) {
  const double nearest = round_to_nearest(n);
  if (std::abs(nearest) < 0x1p53 || magnitude(static_cast<Integer>(nearest)) >= magnitude(n)) {
    return nearest;
  }
  return std::nextafter(nearest, 2 * nearest);
}

double subtract(Integer n, double x) {
  const bool n_is_exact = magnitude(n) <= Integer{1} << 53;
  const bool n_is_negligible = !(std::abs(x) < 0x1p120);
  if (n_is_exact || n_is_negligible) return round_to_nearest(n) - x;
  // If x has a fraction, the result exceeds 2^52, so rounding needs only two fraction bits of x and
  // a sticky bit.
  const double quarters = std::floor(4 * x);
  const Integer eighths = 2 * static_cast<Integer>(quarters) + (quarters != 4 * x);
  return round_to_nearest(8 * n - eighths) / 8;
}

Integer wrapped_distance(Integer difference, Integer period) {
  const Integer remainder = magnitude(difference) % period;
  return std::min(remainder, period - remainder);
}

}  // namespace ulpcheck
