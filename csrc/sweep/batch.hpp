// The inputs of one call of the function under test. A lane is one input's place among them.
#pragma once

#include <optional>
#include <vector>

#include "sweep/grid.hpp"

namespace ulpcheck::sweep {

class Batch {
 public:
  // These borrow the line. A dense grid's inputs are never listed.
  Batch(const NumberLine& line, const Grid& grid, std::uint64_t first_cell, int count);
  Batch(const NumberLine& line, int arity, std::vector<Point> points);

  const NumberLine& line() const { return line_; }
  int arity() const { return arity_; }
  int size() const { return size_; }
  bool is_dense() const { return dense_.has_value(); }
  bool is_ordered() const { return is_ordered_; }  // Whether each point is above the one before.
  Point point(int lane) const { return dense_ ? dense_->point(first_cell_ + lane) : points_[lane]; }

  // The argument that changes from one lane of a dense batch to the next.
  int running() const { return dense_ && dense_->span(1).last > dense_->span(1).first; }

  // How far apart the first arguments of two neighbouring inputs may be.
  Ordinal spacing() const { return spacing_; }

  // The first lane after `lane` that leaves the box from `low` to `high`, or starts another row.
  int end_of_run(int lane, const Point& low, const Point& high) const;

  void write_codes(int argument, std::byte* codes) const { write(argument, 0, size_, codes); }

  // Decodes what write_codes() stored. Returns the first lane that has changed since, if any.
  std::optional<int> widen(const Kernels& kernels, int argument, const std::byte* codes,
                           double* values) const;

 private:
  void write(int argument, int begin, int end, std::byte* codes) const;

  const NumberLine& line_;
  int arity_, size_;
  Ordinal spacing_ = 1;
  bool is_ordered_ = true;
  std::optional<Grid> dense_;
  std::uint64_t first_cell_ = 0;
  std::vector<Point> points_;
};

}  // namespace ulpcheck::sweep
