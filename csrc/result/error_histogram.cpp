#include "result/error_histogram.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "model/errors.hpp"

namespace ulpcheck {
namespace {

constexpr int level_of(double x) { return std::bit_cast<std::uint64_t>(x) >> 48 & 0x7fff; }
constexpr int kLevelOfOne = level_of(1), kLevelOfNan = 0x7ff8;

int size_bin(double x) {
  const int bin = (level_of(x) - level_of(power_of_two(ErrorHistogram::kLeastExponent))) / 8;
  return x == 0 ? 0 : std::clamp(bin, 1, ErrorHistogram::kSizeBins - 1);
}

void raise(std::uint16_t& cell, int level) { cell = std::max<int>(cell, level + 1); }

void widen(ErrorHistogram::Column& column, double least_allowed, double most_allowed) {
  if (column.counts.empty()) {
    column = {std::vector<std::int64_t>(2 * ErrorHistogram::kSizeBins), INFINITY, 0};
  }
  column.least_allowed = std::min(column.least_allowed, least_allowed);
  column.most_allowed = std::max(column.most_allowed, most_allowed);
}

template <typename T, typename Combine>
void combine(std::vector<T>& into, const std::vector<T>& other, Combine how) {
  std::ranges::transform(into, other, into.begin(), how);
}

}  // namespace

ErrorHistogram::ErrorHistogram(const Dims& tensor_shape, const Dims& cell_steps)
    : shape(tensor_shape), steps(cell_steps), ulp_counts(2 * kUlpBins), by_size(kSizeBins) {
  if (steps.size() != shape.size() || std::ranges::any_of(steps, [](auto n) { return n < 1; })) {
    throw InvalidValue(sentence("a map of ", to_text(shape), " cannot step by ", to_text(steps)));
  }
  std::size_t count = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    cells.push_back((shape[axis] + steps[axis] - 1) / steps[axis]);
    count *= cells.back();
  }
  errors.resize(count);
  shares.resize(count);
}

void ErrorHistogram::move_to(std::int64_t index) {
  begin_ = index;
  end_ = index + 1;
  cell_ = 0;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t at = index % shape[axis], cell = at / steps[axis];
    if (axis + 1 == shape.size())
      end_ = begin_ + std::min((cell + 1) * steps[axis], shape[axis]) - at;
    cell_ += cell * stride;
    stride *= cells[axis];
    index /= shape[axis];
  }
}

void ErrorHistogram::add(const Element& element) {
  if (element.index < begin_ || element.index >= end_) move_to(element.index);
  if (!element.finite) {
    raise(errors[cell_], element.passed ? 0 : kLevelOfNan);
    raise(shares[cell_], element.passed ? 0 : kLevelOfNan);
    return;
  }
  const int share = element.error > 0 ? level_of(element.error / element.allowed) : 0;
  raise(errors[cell_], level_of(element.error));
  raise(shares[cell_], element.passed ? std::min(share, kLevelOfOne)
                                      : std::clamp(share, kLevelOfOne + 1, level_of(INFINITY)));

  ++ulp_counts[(element.passed ? 0 : kUlpBins) + level_of(element.ulp_error) / 2];
  Column& column = by_size[size_bin(element.size)];
  widen(column, element.allowed, element.allowed);
  ++column.counts[(element.passed ? 0 : kSizeBins) + size_bin(element.error)];
}

void ErrorHistogram::merge(const ErrorHistogram& other) {
  if (other.shape != shape || other.steps != steps) throw InvalidValue("the two maps differ");
  combine(errors, other.errors, std::ranges::max);
  combine(shares, other.shares, std::ranges::max);
  combine(ulp_counts, other.ulp_counts, std::plus{});
  for (int bin = 0; bin < kSizeBins; ++bin) {
    const Column& more = other.by_size[bin];
    if (more.counts.empty()) continue;
    widen(by_size[bin], more.least_allowed, more.most_allowed);
    combine(by_size[bin].counts, more.counts, std::plus{});
  }
}

}  // namespace ulpcheck
