// Adds runs of elements to the sums of a rule that judges each row.
#pragma once

#include "kernels/sums.hpp"

namespace ulpcheck {
namespace {

void add_along_row(const double* actual, const double* expected, int count, const RowColumns& row) {
  double sums[RowColumns::kLargestD];
  Doubles largest = *row.of[RowColumns::kLargestD];
  add_up<RowColumns::kLargestD>(count, sums, [&](int lane, auto add) {
    const Doubles e = load(expected + lane), d = load(actual + lane) - e;
    add(RowColumns::kE, e), add(RowColumns::kD, d);
    add(RowColumns::kEE, e * e), add(RowColumns::kDD, d * d), add(RowColumns::kDE, d * e);
    largest = max(largest, abs(d));
  });
  sums[RowColumns::kCount] = count;
  for (int sum = 0; sum < RowColumns::kLargestD; ++sum) *row.of[sum] += sums[sum];
  double& most = *row.of[RowColumns::kLargestD];
  for (int i = 0; i < kLanes; ++i) most = largest.raw[i] > most ? largest.raw[i] : most;
}

void add_across_rows(const double* actual, const double* expected, int count,
                     const RowColumns& given) {
  const RowColumns rows = given;
  for (int lane = 0; lane < count; lane += kLanes) {
    const auto add = [&](int sum, Doubles x) {
      store(rows.of[sum] + lane, load(rows.of[sum] + lane) + x);
    };
    const Doubles e = load(expected + lane), d = load(actual + lane) - e;
    add(RowColumns::kCount, 1.0), add(RowColumns::kE, e), add(RowColumns::kD, d);
    add(RowColumns::kEE, e * e), add(RowColumns::kDD, d * d), add(RowColumns::kDE, d * e);
    double* largest = rows.of[RowColumns::kLargestD] + lane;
    store(largest, max(load(largest), abs(d)));
  }
}

}  // namespace
}  // namespace ulpcheck
