// Rounds a limit to float32, to the safe side.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace ulpcheck {

// Lowers x by far more than the few roundings of a kernel can add, and flushes subnormals.
inline float lowered(double x) {
  x *= 1 - 0x1p-20;
  return x < FLT_MIN ? 0 : static_cast<float>(std::min<double>(x, FLT_MAX));
}

inline float rounded_down(double x) {
  const float nearest = static_cast<float>(std::min<double>(x, FLT_MAX));
  return nearest > x ? std::nextafter(nearest, 0.0f) : nearest;
}

}  // namespace ulpcheck
