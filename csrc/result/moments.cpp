#include "result/moments.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/lane_set.hpp"

namespace ulpcheck {

Moments Moments::of_block(const Kernels& kernels, const Pairs& pairs, const LaneSet& finite,
                          int words) {
  LaneSet rest = finite;
  const int pivot = pop_last(rest);
  Moments moments;
  if (pivot < 0) return moments;

  const auto scale_for = [](double size, Spread& side) {
    side.exponent = std::min(ilog2(size), 1023);
    return power_of_two(-side.exponent);
  };
  const Sizes sizes = kernels.largest_sizes(pairs, finite, words);
  const Sizes scales{scale_for(sizes.actual, moments.actual_),
                     scale_for(sizes.expected, moments.expected_),
                     scale_for(sizes.difference, moments.difference_)};

  // Shifted by one of its own values, a constant block sums to exactly zero.
  const ShiftedSums sums = kernels.sum_shifted(pairs, scales, pivot, finite, words);
  moments.count_ = kernels.count(finite);
  moments.largest_expected_ = sizes.expected;
  const auto fill = [&](Spread& side, double scaled_pivot, double sum, double squares) {
    side.pivot = scaled_pivot;
    side.offset = sum / moments.count_;
    side.squares = squares - sum * side.offset;
  };
  fill(moments.actual_, pairs.actual[pivot] * scales.actual, sums.actual, sums.actual_squared);
  fill(moments.expected_, pairs.expected[pivot] * scales.expected, sums.expected,
       sums.expected_squared);
  moments.products_ = sums.products - sums.actual * moments.expected_.offset;
  moments.difference_.squares = sums.difference_squared;
  return moments;
}

Moments Moments::of_sums(double count, const double* sums, double largest_square) {
  const double e = sums[SumColumns::kE], ee = sums[SumColumns::kEE], de = sums[SumColumns::kDE];
  const double a = e + sums[SumColumns::kD], aa = ee + 2 * de + sums[SumColumns::kDD];
  Moments moments;
  moments.count_ = count;
  moments.largest_expected_ = std::sqrt(largest_square);
  moments.actual_ = {.offset = a / count, .squares = aa - a * a / count};
  moments.expected_ = {.offset = e / count, .squares = ee - e * e / count};
  moments.difference_ = {.squares = sums[SumColumns::kDD]};
  moments.products_ = ee + de - a * e / count;

  // A zero gets the least exponent, so that merging keeps the scale of the other moments.
  const auto exponent = [](double squares) { return squares > 0 ? ilog2(squares) / 2 : -1023; };
  moments.rescale(exponent(std::abs(aa)), exponent(std::abs(ee)),
                  exponent(std::abs(sums[SumColumns::kDD])));
  return moments;
}

void Moments::Spread::rescale(int to) {
  if (to == exponent) return;
  pivot = std::ldexp(pivot, exponent - to);
  offset = std::ldexp(offset, exponent - to);
  squares = std::ldexp(squares, 2 * (exponent - to));
  exponent = to;
}

void Moments::rescale(int actual, int expected, int difference) {
  products_ = std::ldexp(products_, actual_.exponent - actual + expected_.exponent - expected);
  actual_.rescale(actual);
  expected_.rescale(expected);
  difference_.rescale(difference);
}

// The pairwise update of Chan, Golub and LeVeque.
void Moments::merge(Moments other) {
  if (other.count_ == 0) return;
  if (count_ == 0) {
    *this = other;
    return;
  }
  const auto larger = [&](Spread Moments::* side) {
    return std::max((this->*side).exponent, (other.*side).exponent);
  };
  rescale(larger(&Moments::actual_), larger(&Moments::expected_), larger(&Moments::difference_));
  other.rescale(actual_.exponent, expected_.exponent, difference_.exponent);

  const double share = other.count_ / (count_ + other.count_), weight = count_ * share;
  const auto absorb = [&](Spread& side, const Spread& more) {
    const double step = (more.pivot - side.pivot) + (more.offset - side.offset);
    side.offset += step * share;
    side.squares += more.squares + step * step * weight;
    return step;
  };
  const double actual_step = absorb(actual_, other.actual_);
  const double expected_step = absorb(expected_, other.expected_);
  products_ += other.products_ + actual_step * expected_step * weight;
  difference_.squares += other.difference_.squares;
  count_ += other.count_;
  largest_expected_ = std::max(largest_expected_, other.largest_expected_);
}

double Moments::similarity(double products, double actual_squares, double expected_squares) const {
  if (count_ > 0 && difference_.squares == 0) return 1;
  if (!(actual_squares > 0 && expected_squares > 0)) return NAN;
  return std::clamp(products / std::sqrt(actual_squares * expected_squares), -1.0, 1.0);
}

double Moments::squares_about_zero(const Spread& side) const {
  return side.squares + count_ * side.mean() * side.mean();
}

double Moments::correlation() const {
  return similarity(products_, actual_.squares, expected_.squares);
}

double Moments::cosine() const {
  return similarity(products_ + count_ * actual_.mean() * expected_.mean(),
                    squares_about_zero(actual_), squares_about_zero(expected_));
}

double Moments::expected_rms() const {
  return std::ldexp(std::sqrt(squares_about_zero(expected_) / count_), expected_.exponent);
}

// Few means at most 256, and at most 1%.
bool Moments::may_be_dominated() const {
  const double ratio = largest_expected_ / expected_rms();
  return ratio * ratio > 0.8 * std::max(count_ / 256, 100.0);
}

double Moments::relative_norm() const {
  if (count_ == 0) return NAN;
  if (difference_.squares == 0) return 0;
  const double ratio = std::sqrt(difference_.squares / squares_about_zero(expected_));
  return std::max(std::ldexp(ratio, difference_.exponent - expected_.exponent),
                  power_of_two(-1074));
}

}  // namespace ulpcheck
