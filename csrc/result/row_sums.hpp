// The sums behind a rule that judges each row along an axis by itself.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/kernels.hpp"
#include "model/request.hpp"

namespace ulpcheck {

// Of a row's finite pairs, with e as the reference and d = actual - e.
struct RowMoments {
  double count = 0, e = 0, d = 0, ee = 0, dd = 0, de = 0;
  double largest_d = 0;  // It tells a row with no error from one whose squares underflow.
};

// Keeps each kind of sum in an array of its own, so that vectors can add to neighbouring rows.
struct RowMomentTable {
  std::int64_t size() const { return std::ssize(sums[0]); }
  RowMoments operator[](std::int64_t row) const;
  RowColumns from(std::int64_t row);
  void add(std::int64_t row, const RowMoments& more);

  std::array<std::vector<double>, RowColumns::kSums> sums;
};

// A softmax of each side that is taken as the logits come.
struct RowSoftmax {
  struct Side {
    double top = -INFINITY, sum = 0;  // The sum is of exp(logit - top).
    std::int64_t place = 0;           // Of the first largest logit.

    double raise_top(double logit, std::int64_t at);  // Returns the factor on earlier terms.
  };
  Side actual, expected;
  double weighted_d = 0;  // The sum of exp(e - expected.top) * d.

  void add(std::int64_t place, double actual, double expected, double difference);
  void merge(RowSoftmax other);
};

// The figures of all the rows that have a finite pair.
struct RowFigures {
  std::int64_t rows = 0, failed = 0;
  std::int64_t same_top = 0;  // For logits: the rows in which both sides put one token first.
  std::int64_t worst_row = 0;
  double worst = NAN, mean = 0;
};

// It holds only the rows that a region touches, and grows by merging. The sums depend on the order
// of the elements in their last bits.
struct RowSums {
  RowSums() = default;
  RowSums(const Rule& rule, const Dims& shape, const Region& region);  // Checks the rule's axis.

  // The elements at the flat indices `index`, `index + stride` and so on.
  struct Line {
    std::int64_t index, stride;
    int count;
    const double *actual, *expected;
    const double* difference;  // Null where actual - expected gives it.
    const bool* counts;        // Null if every element does.
  };
  void add(const Kernels& kernels, const Line& line);
  void merge(const RowSums& other);

  RowFigures figures(const Rule& rule) const;

  // The RMS of each row's reference, or the rule's floor if that is more.
  std::vector<double> sizes(const Rule& rule) const;

  std::int64_t first_index(std::int64_t row) const {
    return row / inner * length * inner + row % inner;
  }
  std::int64_t last_index(std::int64_t row) const {
    return first_index(row) + (length - 1) * inner;
  }

  std::int64_t length = 1, inner = 1;  // The extent of the axis, and its stride in C order.
  std::int64_t all_rows = 0, first_row = 0;
  RowMomentTable moments;
  std::vector<RowSoftmax> softmaxes;  // In place of the moments, for KLDivergence.
};

}  // namespace ulpcheck
