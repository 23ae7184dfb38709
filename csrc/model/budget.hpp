// How many mismatches a tensor may have and still pass.
#pragma once

#include <algorithm>
#include <cstdint>

#include "model/integer.hpp"

namespace ulpcheck {

// A fixed count, or the share numerator / denominator of the checked elements if that is more.
struct Budget {
  std::int64_t mismatches = 0;
  std::int64_t numerator = 0;
  Integer denominator = 1;

  std::int64_t allowed(std::int64_t checked) const {
    if (numerator == 0) return mismatches;
    return std::max<Integer>(mismatches, Integer{numerator} * checked / denominator);
  }
};

// Reads `fraction` as its shortest decimal, so that 0.29 of 100 is 29 although the double is a
// little below 0.29. Throws InvalidValue for a negative count, or a fraction outside 0 to 1.
Budget make_budget(std::int64_t mismatches, double fraction);

}  // namespace ulpcheck
