// Means and sums of squares of the finite pairs, in a form that neither cancels nor overflows.
#pragma once

#include "kernels/kernels.hpp"

namespace ulpcheck {

class Moments {
 public:
  // Of the lanes in `finite`.
  static Moments of_block(const Kernels& kernels, const Pairs& pairs, const LaneSet& finite,
                          int words);

  // Of the sums that SumColumns names. No reference has a square above `largest_square`.
  static Moments of_sums(double count, const double* sums, double largest_square = 0);

  // The result depends on the order of merging in its last bits.
  void merge(Moments other);

  // Each is NaN where it is undefined, unless the two sides are equal.
  double correlation() const;
  bool is_empty() const { return count_ == 0; }
  double cosine() const;
  double relative_norm() const;

  double expected_rms() const;

  // False if a few of the references surely do not make up most of their norm.
  bool may_be_dominated() const;

 private:
  // The numbers of one side, in units of 2^exponent.
  struct Spread {
    int exponent = 0;
    double pivot = 0, offset = 0;  // The pivot is one of the values.
    double squares = 0;            // About the mean.

    double mean() const { return pivot + offset; }
    void rescale(int to);
  };

  void rescale(int actual, int expected, int difference);
  double similarity(double products, double actual_squares, double expected_squares) const;
  double squares_about_zero(const Spread& side) const;

  double count_ = 0;
  double largest_expected_ = 0;  // An upper bound.
  Spread actual_, expected_;
  Spread difference_;    // Its squares are taken about zero, not the mean.
  double products_ = 0;  // Of the two sides, about their means.
};

}  // namespace ulpcheck
