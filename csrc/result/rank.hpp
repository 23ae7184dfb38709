// The order in which a report lists the worst mismatches, on the CPU and the GPU alike.
#pragma once

#include <cstdint>

#include "model/parameters.hpp"

namespace ulpcheck {

constexpr unsigned kWorstKept = 5;

struct Rank {
  bool finite = true;
  Severity severity{};     // Zero unless finite.
  std::int64_t index = 0;  // In the whole tensor, in C order.
};

// Whether `x` is worse than `y`. The index breaks ties, so the order is total.
inline bool outranks(const Rank& x, const Rank& y) {
  if (x.finite != y.finite) return y.finite;
  if (x.severity.ratio != y.severity.ratio) return x.severity.ratio > y.severity.ratio;
  if (x.severity.error != y.severity.error) return x.severity.error > y.severity.error;
  return x.index < y.index;
}

}  // namespace ulpcheck
