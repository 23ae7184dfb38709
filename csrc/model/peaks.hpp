// The three largest errors, each with the lowest index at which it occurs. The CUDA kernel includes
// this too.
#pragma once

#include <cstdint>

#include "model/parameters.hpp"

namespace ulpcheck {

// Absolute, relative and in ULPs, in the order of the fields of Maxima.
constexpr int kErrorKinds = 3;

template <typename SomeMaxima>
constexpr auto& maximum_of(SomeMaxima& maxima, int kind) {
  return kind == 0 ? maxima.max_abs_error : kind == 1 ? maxima.max_rel_error : maxima.max_ulp_error;
}

struct Peaks : Maxima {
  static constexpr std::int64_t kNowhere = -1;  // For a maximum that no element has set.
  std::int64_t indices[kErrorKinds] = {kNowhere, kNowhere, kNowhere};

  constexpr bool is_beaten_by(int kind, double error, std::int64_t index) const {
    const double peak = maximum_of(*this, kind);
    return error > peak || (error == peak && index < indices[kind]);
  }

  constexpr void offer(int kind, double error, std::int64_t index) {
    if (!is_beaten_by(kind, error, index)) return;
    maximum_of(*this, kind) = error;
    indices[kind] = index;
  }

  constexpr void merge(const Peaks& other) {
    for (int kind = 0; kind < kErrorKinds; ++kind) {
      offer(kind, maximum_of(other, kind), other.indices[kind]);
    }
    if (other.tolerance_used > tolerance_used) tolerance_used = other.tolerance_used;
  }

  // A bit for each maximum that an equal error from this index on could take over.
  constexpr unsigned open_ties(std::int64_t lowest_index) const {
    return (lowest_index < indices[0]) | (lowest_index < indices[1]) << 1 |
           (lowest_index < indices[2]) << 2;
  }
};

// The fast paths settle an error that equals a maximum. Lowering the maxima of `ties`, which are
// positive, to the double below leaves such errors to the judge.
constexpr Maxima just_below(Maxima maxima, unsigned ties) {
  for (int kind = 0; kind < kErrorKinds; ++kind) {
    double& maximum = maximum_of(maxima, kind);
    const auto bits = __builtin_bit_cast(std::uint64_t, maximum);
    maximum = __builtin_bit_cast(double, bits - (ties >> kind & 1));
  }
  return maxima;
}

}  // namespace ulpcheck
