#include "sweep/batch.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/lane_set.hpp"
#include "model/errors.hpp"

namespace ulpcheck::sweep {
namespace {

// Stores code(lane) for each lane, at the width of the format.
template <typename MakeCode>
void store_codes(int bytes, int count, std::byte* codes, MakeCode code) {
  const auto store = [&]<typename Code>(Code) {
    for (int lane = 0; lane < count; ++lane) {
      const auto narrowed = static_cast<Code>(code(lane));
      std::memcpy(codes + lane * sizeof narrowed, &narrowed, sizeof narrowed);
    }
  };
  if (bytes == 1) store(std::uint8_t{});
  if (bytes == 2) store(std::uint16_t{});
  if (bytes == 4) store(std::uint32_t{});
  if (bytes == 8) store(std::uint64_t{});
}

}  // namespace

Batch::Batch(const NumberLine& line, const Grid& grid, std::uint64_t first_cell, int count)
    : line_(line), arity_(grid.arity()), size_(count), first_cell_(first_cell) {
  if (count < 1 || first_cell + count > grid.size() ||
      std::max(grid.span(0).last, grid.span(1).last) > line.last()) {
    throw InvalidValue("the batch leaves its grid, or the grid its format");
  }
  if (grid.is_dense()) {
    dense_ = grid;
  } else {
    points_ = grid.points(first_cell, count);
    is_ordered_ = arity_ == 1;
    spacing_ = 2 * std::min(grid.span(0).step, UINT64_MAX / 2) - 1;
  }
}

Batch::Batch(const NumberLine& line, int arity, std::vector<Point> points)
    : line_(line),
      arity_(arity),
      size_(static_cast<int>(points.size())),
      points_(std::move(points)) {
  is_ordered_ = std::ranges::is_sorted(points_);
  const auto is_outside = [&](const Point& x) { return std::max(x[0], x[1]) > line.last(); };
  if (std::ranges::any_of(points_, is_outside))
    throw InvalidValue("an ordinal is beyond the format");
}

int Batch::end_of_run(int lane, const Point& low, const Point& high) const {
  if (dense_) {
    const int axis = running();
    const Ordinal left = std::min(high[axis], dense_->span(axis).last) - point(lane)[axis];
    return lane + 1 + static_cast<int>(std::min<Ordinal>(left, size_ - lane - 1));
  }
  const auto is_inside = [&](const Point& x) {
    return x[0] - low[0] <= high[0] - low[0] && x[1] - low[1] <= high[1] - low[1];
  };
  return std::find_if_not(points_.begin() + lane, points_.end(), is_inside) - points_.begin();
}

void Batch::write(int argument, int begin, int end, std::byte* codes) const {
  const int bytes = line_.format().bytes;
  if (!dense_) {
    const auto code = [coder = line_.coder(), points = &points_[begin], argument](int lane) {
      return coder(points[lane][argument]);
    };
    return store_codes(bytes, end - begin, codes, code);
  }
  for (int lane = begin, count; lane < end; lane += count, codes += count * bytes) {
    count = std::min(end, end_of_run(lane, {}, {UINT64_MAX, UINT64_MAX})) - lane;
    const Ordinal ordinal = point(lane)[argument];
    if (argument == running()) {
      line_.write_run(ordinal, count, codes);
    } else {
      store_codes(bytes, count, codes, [code = line_.code(ordinal)](int) { return code; });
    }
  }
}

std::optional<int> Batch::widen(const Kernels& kernels, int argument, const std::byte* codes,
                                double* values) const {
  constexpr int kAtOnce = 2048;
  const Format& format = line_.format();
  if (dense_ && arity_ == 1 && format.bytes == 4 && size_ % kWordLanes == 0) {
    const Ordinal first = point(0)[0];
    const std::uint32_t code = line_.code(first), step = line_.code(first + 1) - code;
    const bool has_one_sign = (code ^ line_.code(first + size_ - 1)) >> 31 == 0;
    if (has_one_sign && kernels.widen_counting(code, step, size_ / kWordLanes, codes, values))
      return {};
  }
  alignas(64) std::byte right[kAtOnce * sizeof(double)];
  for (int begin = 0; begin < size_; begin += kAtOnce) {
    const int count = std::min(kAtOnce, size_ - begin), bytes = count * format.bytes;
    const std::byte* given = codes + std::ptrdiff_t{begin} * format.bytes;
    write(argument, begin, begin + count, right);
    if (std::memcmp(right, given, bytes) != 0) {
      return begin + (std::mismatch(right, right + bytes, given).first - right) / format.bytes;
    }
    kernels.decode(format, right, count / kWordLanes, values + begin);
    for (int lane = begin + count - count % kWordLanes; lane < begin + count; ++lane) {
      values[lane] = line_.value(point(lane)[argument]);
    }
  }
  return {};
}

}  // namespace ulpcheck::sweep
