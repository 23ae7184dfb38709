#include "sweep/grid.hpp"

#include <algorithm>

#include "model/errors.hpp"

namespace ulpcheck::sweep {
namespace {

// Makes each bit of the result depend on each of `x`, with the constants of SplitMix64.
std::uint64_t mixed(std::uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

Ordinal ordinal_in(const Span& span, std::uint64_t cell, std::uint64_t random) {
  __extension__ using Wide = unsigned __int128;
  const Ordinal start = span.first + cell * span.step;
  const Ordinal width = std::min(span.step - 1, span.last - start) + 1;
  return start + static_cast<Ordinal>(Wide{random} * width >> 64);
}

}  // namespace

Grid::Grid(const std::vector<Span>& spans, std::uint64_t seed)
    : arity_(static_cast<int>(spans.size())), seed_(mixed(seed)) {
  const auto is_valid = [](const Span& x) {
    return x.first <= x.last && x.step > 0 && x.cells() > 0;
  };
  if (arity_ < 1 || arity_ > kMostArguments || !std::ranges::all_of(spans, is_valid)) {
    throw InvalidValue("a grid needs one or two spans, each with some cells");
  }
  std::ranges::copy(spans, spans_.begin());
  columns_ = spans_[1].cells();
}

Point Grid::point_in(std::uint64_t row, std::uint64_t column) const {
  if (is_dense()) return {spans_[0].first + row, spans_[1].first + column};
  const std::uint64_t random = mixed(seed_ + row * columns_ + column);
  return {ordinal_in(spans_[0], row, random),
          arity_ == 1 ? 0 : ordinal_in(spans_[1], column, mixed(random))};
}

std::vector<Point> Grid::points(std::uint64_t first_cell, int count) const {
  std::vector<Point> found(count);
  std::uint64_t row = first_cell / columns_, column = first_cell % columns_;
  for (Point& point : found) {
    point = point_in(row, column);
    if (++column == columns_) ++row, column = 0;
  }
  return found;
}

bool Grid::gives(const Point& point) const {
  Point cell;
  for (int argument = 0; argument < kMostArguments; ++argument) {
    const Span& span = spans_[argument];
    if (point[argument] < span.first || point[argument] > span.last) return false;
    cell[argument] = (point[argument] - span.first) / span.step;
  }
  return point_in(cell[0], cell[1]) == point;
}

}  // namespace ulpcheck::sweep
