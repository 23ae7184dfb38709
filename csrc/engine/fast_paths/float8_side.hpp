// How the fast paths load an 8-bit float.
#pragma once

#include <optional>

#include "kernels/kernels.hpp"

namespace ulpcheck {

// The constants that load this float8 through float16. That is impossible if its exponent field is
// wider than five bits, and the prefilters then get decoded values instead.
std::optional<Side> float8_side(const Format& format);

}  // namespace ulpcheck
