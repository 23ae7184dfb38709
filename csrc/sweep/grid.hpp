// A box of inputs, cut into cells that each give one input. With cells of one ordinal it gives
// every input. Larger cells give a stratified sample, which has no repeats and needs no memory.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "sweep/number_line.hpp"

namespace ulpcheck::sweep {

constexpr int kMostArguments = 2;

// The arguments of one call. The second is zero for a function of one.
using Point = std::array<Ordinal, kMostArguments>;

struct Span {
  Ordinal first = 0, last = 0;
  Ordinal step = 1;  // The width of a cell.

  std::uint64_t cells() const { return (last - first) / step + 1; }
};

class Grid {
 public:
  Grid(const std::vector<Span>& spans, std::uint64_t seed);

  int arity() const { return arity_; }
  const Span& span(int argument) const { return spans_[argument]; }
  std::uint64_t size() const { return spans_[0].cells() * columns_; }
  bool is_dense() const { return spans_[0].step == 1 && spans_[1].step == 1; }

  // Cells are numbered in C order.
  Point point(std::uint64_t cell) const { return point_in(cell / columns_, cell % columns_); }
  std::vector<Point> points(std::uint64_t first_cell, int count) const;
  bool gives(const Point& point) const;

 private:
  Point point_in(std::uint64_t row, std::uint64_t column) const;

  std::array<Span, kMostArguments> spans_;
  int arity_;
  std::uint64_t columns_, seed_;
};

}  // namespace ulpcheck::sweep
