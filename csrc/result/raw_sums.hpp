// Plain sums over finite pairs, of e, d = actual - e and their products. They are far cheaper than
// Moments, but may be taken in float32 and may cancel, so they carry a bound on their error.
#pragma once

#include "kernels/kernels.hpp"
#include "result/moments.hpp"

namespace ulpcheck {

class RawSums {
 public:
  RawSums() = default;
  RawSums(const SumColumns& columns, std::int64_t count, bool is_actual_zero);

  // The result depends on the order of merging in its last bits.
  void merge(const RawSums& other);

  Moments with(const Moments& others) const;  // Of all those pairs, with no bound on its error.

  struct Estimate {
    double value;
    double error_bound;  // NaN if nothing can be said.
  };

  // A figure of these pairs together with those of `others`. With no pairs here, it is exact.
  Estimate estimate(double (Moments::*figure)() const, const Moments& others) const;

 private:
  double count_ = 0;
  double sums_[SumColumns::kSums] = {};
  double largest_square_ = 0;
  bool has_difference_ = false;
  bool is_actual_zero_ = true;  // The sums alone cannot tell zeros from tiny values.
};

}  // namespace ulpcheck
