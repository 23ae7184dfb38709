// For an operand that is contiguous down the columns of its blocks, and not along their rows. It
// transposes the rows of many blocks at once, so that each cache line and page is visited once.
#pragma once

#include <cstddef>
#include <vector>

#include "engine/traversal/memory.hpp"
#include "engine/traversal/walk.hpp"

namespace ulpcheck {

class Panel {
 public:
  static bool suits(const Walk& walk, int track, int element_bytes);

  Panel(const Walk& walk, int track, int element_bytes, const Kernels& kernels);

  // The block that begins at `origin`, with its rows end to end.
  const std::byte* rows_of(const Block& block, const std::byte* origin);

  // After rows_of(), which gave `codes`: the blocks from there to the panel's end. Each prefetches
  // its share of the next panel, or its next row if that panel is not one stretch of memory.
  Course course(const Block& block, const std::byte* codes) const;

 private:
  const Walk& walk_;
  const Kernels& kernels_;
  const std::int64_t column_stride_;
  const int element_bytes_;
  int most_rows_;
  std::vector<std::byte> memory_;

  // The rows now held.
  const std::byte* origin_ = nullptr;
  int rows_ = 0, columns_ = 0, pitch_ = 0;
  int row_ = 0;  // The first of the last block.
};

}  // namespace ulpcheck
