// Rearranges the lanes of the compiler's vectors, in the spelling of GCC or of Clang.
#pragma once

#include <utility>

namespace ulpcheck {
namespace {

// Lane i of the result is lane pick(i) of x and y laid end to end.
template <auto pick, typename Vector>
[[gnu::always_inline]] inline Vector shuffle(Vector x, Vector y) {
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) __attribute__((always_inline)) {
#if defined(__clang__)
    return __builtin_shufflevector(x, y, pick(kLane)...);
#else
    return __builtin_shuffle(x, y, decltype(x < y){pick(kLane)...});
#endif
  }(std::make_integer_sequence<int, sizeof x / sizeof x[0]>{});
}

}  // namespace
}  // namespace ulpcheck
