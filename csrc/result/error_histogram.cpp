#include "result/error_histogram.hpp"

#include <algorithm>
#include <functional>

#include "kernels/lane_set.hpp"
#include "model/errors.hpp"

namespace ulpcheck {
namespace {

void widen(ErrorHistogram::Column& column, double least_allowed, double most_allowed) {
  column.counts.resize(2 * ErrorHistogram::kSizeBins);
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
  if (index == end_ && index < row_end_) {
    end_ = std::min(index + steps.back(), row_end_);
    ++cell_;
    return;
  }
  end_ = row_end_ = index + 1;
  cell_ = 0;
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t at = index % shape[axis], cell = at / steps[axis];
    if (axis + 1 == shape.size()) {
      row_end_ = begin_ + shape[axis] - at;
      end_ = std::min(begin_ + (cell + 1) * steps[axis] - at, row_end_);
    }
    cell_ += cell * stride;
    stride *= cells[axis];
    index /= shape[axis];
  }
}

void ErrorHistogram::map(std::span<const HistogramPlaces::Levels> row, std::int64_t index,
                         std::int64_t stride) {
  using Levels = std::int16_t __attribute__((vector_size(sizeof row[0])));
  while (!row.empty()) {
    if (index < begin_ || index >= end_) move_to(index);
    const std::int64_t count = stride == 1 ? std::min<std::int64_t>(end_ - index, row.size()) : 1;
    Levels highest{};
    for (const auto& lane : row.first(count)) {
      const auto levels = __builtin_bit_cast(Levels, lane);
      highest = levels > highest ? levels : highest;
    }
    errors[cell_] = std::max<int>(errors[cell_], highest[0]);
    shares[cell_] = std::max<int>(shares[cell_], highest[1]);
    row = row.subspan(count);
    index += count * stride;
  }
}

void ErrorHistogram::count(const HistogramPlaces& places, const double* allowed,
                           const LaneSet& lanes) {
  const auto add = [&, by_ulps = ulp_counts.data(), columns = by_size.data()](int lane) {
    const HistogramPlaces::Bins& bins = places.bins[lane];
    Column& column = columns[bins.size];
    const double limit = allowed[lane];
    if (!(limit >= column.least_allowed && limit <= column.most_allowed)) [[unlikely]] {
      widen(column, limit, limit);
    }
    ++by_ulps[bins.ulps];
    ++column.counts[bins.error];
  };
  if (any(~lanes)) return for_each_lane(lanes, add);
  for (int lane = 0; lane < kBlockLanes; ++lane) add(lane);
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
