#include "result/raw_sums.hpp"

#include <algorithm>
#include <cmath>

namespace ulpcheck {

RawSums::RawSums(const SumColumns& columns, std::int64_t count, bool is_actual_zero)
    : count_(static_cast<double>(count)),
      has_difference_(columns.has_difference),
      is_actual_zero_(is_actual_zero) {
  for (int sum = 0; sum < SumColumns::kSums; ++sum) {
    for (const double total : columns.totals[sum]) sums_[sum] += total;
  }
  largest_square_ = *std::ranges::max_element(columns.largest_squares);
}

void RawSums::merge(const RawSums& other) {
  count_ += other.count_;
  for (int sum = 0; sum < SumColumns::kSums; ++sum) sums_[sum] += other.sums_[sum];
  has_difference_ |= other.has_difference_;
  is_actual_zero_ &= other.is_actual_zero_;
  largest_square_ = std::max(largest_square_, other.largest_square_);
}

Moments RawSums::with(const Moments& others) const {
  Moments moments = count_ > 0 ? Moments::of_sums(count_, sums_, largest_square_) : Moments{};
  moments.merge(others);
  return moments;
}

// A term is rounded at most three times, and goes through at most 129 additions in float32. So a
// sum is off by less than kRounding times the sum of its terms' sizes, which Cauchy-Schwarz bounds,
// plus the underflow of each product. The figure is taken at every corner of that box. It is nearly
// linear there unless the corners disagree widely, and doubling their spread covers the rest.
RawSums::Estimate RawSums::estimate(double (Moments::*figure)() const,
                                    const Moments& others) const {
  if (count_ == 0) return {(others.*figure)(), 0};
  const bool is_similarity = figure != &Moments::relative_norm;
  if (is_similarity && is_actual_zero_ && has_difference_ && others.is_empty()) return {NAN, 0};
  constexpr double kRounding = 134 * 0x1p-24;
  const double underflow = count_ * 0x1p-149;
  const double ee = sums_[SumColumns::kEE] + underflow;
  const double dd = has_difference_ ? sums_[SumColumns::kDD] + underflow : 0;
  double errors[SumColumns::kSums];
  errors[SumColumns::kE] = kRounding * std::sqrt(count_ * ee);
  errors[SumColumns::kD] = kRounding * std::sqrt(count_ * dd);
  errors[SumColumns::kEE] = kRounding * ee + underflow;
  errors[SumColumns::kDD] = kRounding * dd + underflow * has_difference_;
  errors[SumColumns::kDE] = kRounding * std::sqrt(dd) * std::sqrt(ee) + underflow * has_difference_;

  const auto figure_at = [&](int corner, double reach) {
    double moved[SumColumns::kSums];
    for (int sum = 0; sum < SumColumns::kSums; ++sum) {
      moved[sum] = sums_[sum] + (corner >> sum & 1 ? reach : -reach) * errors[sum];
    }
    Moments moments = Moments::of_sums(count_, moved);
    moments.merge(others);
    return (moments.*figure)();
  };
  const double value = figure_at(0, 0);
  double spread = 0;
  for (int corner = 0; corner < 1 << SumColumns::kSums; ++corner) {
    const double distance = std::abs(figure_at(corner, 1) - value);
    if (std::isnan(distance)) return {value, NAN};
    spread = std::max(spread, distance);
  }
  return {value, 2 * spread + 0x1p-40 * std::abs(value)};  // The last is for float64's rounding.
}

}  // namespace ulpcheck
