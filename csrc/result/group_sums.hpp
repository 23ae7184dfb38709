// Sums a figure of each element over each row, each column and each tile of a tensor.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "model/tensor.hpp"

namespace ulpcheck {

// Numbers the groups of a shape. Axes of extent 1 are ignored. A row runs along the last axis, a
// column is all that share a last index, and a tile is 8 by 8 in the last two axes, or 64 in a
// line.
class Groups {
 public:
  enum Kind { kRows, kColumns, kTiles, kKinds };

  Groups() = default;
  explicit Groups(const Dims& shape);

  // The groups of a kind are numbered from begin(kind) up to begin(kind + 1).
  std::int64_t begin(int kind) const { return begins_[kind]; }
  std::int64_t count() const { return begins_[kKinds]; }

  // The flat indices of the first and last elements of a group, which are corners of a box.
  std::array<std::int64_t, 2> corners(std::int64_t group) const;

 private:
  friend struct GroupSums;
  bool has(Kind kind) const { return begins_[kind] < begins_[kind + 1]; }

  std::int64_t planes_ = 1, rows_ = 1, columns_ = 1;
  int tile_shift_ = 0;  // A tile has 2^tile_shift_ columns.
  std::int64_t tiles_down_ = 0, tiles_across_ = 0;
  std::int64_t begins_[kKinds + 1] = {};
};

struct GroupSums {
  struct Cell {
    double sum = 0, weight = 0;
  };

  GroupSums() = default;
  explicit GroupSums(const Dims& shape) : groups(shape), cells(groups.count()) {}

  // Adds the elements at the flat indices `index`, `index + stride` and so on. Gives their total.
  Cell add(std::int64_t index, std::int64_t stride, int count, const double* terms,
           const double* weights);
  void merge(const GroupSums& other);

  Groups groups;
  std::vector<Cell> cells;
};

}  // namespace ulpcheck
