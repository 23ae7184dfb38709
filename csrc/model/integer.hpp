// Exact arithmetic on integers too large for a double.
#pragma once

#include <cstddef>

#include "model/format.hpp"

namespace ulpcheck {

// Holds every int64, every uint64 and their differences.
__extension__ using Integer = __int128;

// The integer or boolean stored at `raw`, in native byte order.
Integer read_integer(const Format& format, const std::byte* raw);

double round_to_nearest(Integer n);

// Rounds away from zero, so that |result| <= x exactly when |n| <= x, for any double x.
double round_outward(Integer n);

// n - x, rounded once.
double subtract(Integer n, double x);

// How far `difference` is from the nearest multiple of `period`.
Integer wrapped_distance(Integer difference, Integer period);

}  // namespace ulpcheck
