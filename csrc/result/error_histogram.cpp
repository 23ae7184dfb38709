#include "result/error_histogram.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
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
  using Levels = std::int16_t __attribute__((vector_size(16)));
  constexpr int kAtOnce = sizeof(Levels) / sizeof row[0];
  while (!row.empty()) {
    if (index < begin_ || index >= end_) move_to(index);
    const std::int64_t count = stride == 1 ? std::min<std::int64_t>(end_ - index, row.size()) : 1;
    int error = errors[cell_], share = shares[cell_], lane = 0;
    if (count >= kAtOnce) {
      const auto max = [](Levels x, Levels y) { return x > y ? x : y; };
      const auto at = [&](int vector) {
        Levels levels;
        std::memcpy(&levels, &row[lane + vector * kAtOnce], sizeof levels);
        return levels;
      };
      Levels highest{};
      for (; lane + 4 * kAtOnce <= count; lane += 4 * kAtOnce) {
        highest = max(highest, max(max(at(0), at(1)), max(at(2), at(3))));
      }
      for (; lane + kAtOnce <= count; lane += kAtOnce) highest = max(highest, at(0));
      for (int i = 0; i < kAtOnce; ++i) {
        error = std::max<int>(error, highest[2 * i]);
        share = std::max<int>(share, highest[2 * i + 1]);
      }
    }
    for (; lane < count; ++lane) {
      error = std::max<int>(error, row[lane].error);
      share = std::max<int>(share, row[lane].share);
    }
    errors[cell_] = error;
    shares[cell_] = share;
    row = row.subspan(count);
    index += count * stride;
  }
}

void ErrorHistogram::add(const HistogramPlaces::Bins& bins, std::int64_t count,
                         double least_allowed, double most_allowed) {
  Column& column = by_size[bins.size];
  if (!(least_allowed >= column.least_allowed && most_allowed <= column.most_allowed))
      [[unlikely]] {
    widen(column, least_allowed, most_allowed);
  }
  ulp_counts[bins.ulps] += count;
  column.counts[bins.error] += count;
}

void ErrorHistogram::count(const HistogramPlaces& places, const double* allowed,
                           const LaneSet& lanes) {
  for_each_lane(lanes, [&](int lane) {
    constexpr std::uint64_t kAsInAKey = std::uint64_t{INT32_MAX} << 32;
    const double limit =
        std::bit_cast<double>(std::bit_cast<std::uint64_t>(allowed[lane]) & kAsInAKey);
    add(places.bins[lane], 1, limit, limit);
  });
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
