// Seeded values and rules for the native tests.
#pragma once

#include <cmath>
#include <random>

#include "model/format.hpp"
#include "model/rule.hpp"

namespace ulpcheck {

// Only the engine's raw output is used: the standard distributions differ between libraries.
// Draw at most once in an expression, because compilers differ in their order of evaluation.
inline std::mt19937_64 random_bits(1);

template <typename T>
T pick(std::initializer_list<T> choices) {
  return choices.begin()[random_bits() % choices.size()];
}

inline double nudged(double x) {
  const double direction = pick({-1.0, 0.0, 0.0, 1.0});
  return direction == 0 ? x : std::nextafter(x, direction * INFINITY);
}

inline double edge_value(const Format& format) {
  const double anchor =
      pick({0.0, ulp(format, 0), power_of_two(format.min_exponent), 1.0, format.max, 0x1p-1074,
            0x1p-1022, 0x1p-60, 0x1p1023, double{INFINITY}});
  const double fraction = static_cast<double>(random_bits() >> 11) * 0x1p-53;
  const double factor = pick({1.0, 1.0, 0.5, 2.0, 1 + fraction, 9 * fraction});
  const double sign = pick({-1.0, 1.0});
  return nudged(anchor * factor) * sign;
}

inline Rule random_rule() {
  const Underflow mode = pick({Underflow::kStrict, Underflow::kFlush, Underflow::kBand});
  const double n = pick({0.0, 0.5, 0.75, 1.0, 3.0, 0x1p10, 0x1p23, double{INFINITY}});
  const double lower_bound = pick({0.0, 0.5}), divisor = pick({1.0, 2.0});
  switch (random_bits() % 4) {
    case 0:
      return ulp_rule(n, pick({n, n, 1.0}), mode, true);
    case 1:
      return abs_error_rule(lower_bound, divisor, mode, true);
    case 2:
      return close_rule(n / 8, pick({0.0, 0x1p-1074, 1.0}), true);
    default:
      return within_rule(std::nullopt, std::nullopt, true);
  }
}

}  // namespace ulpcheck
