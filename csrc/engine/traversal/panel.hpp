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

  // The codes of the block, which begins at `origin`, with its rows end to end. With `moves`, those
  // of a later block of its course.
  const std::byte* rows_of(const Block& block, const std::byte* origin, std::int64_t moves);

  // After rows_of(): the blocks from that one to the panel's end. Each prefetches its share of the
  // next panel, or its next row if that panel is not one stretch of memory.
  Course course(const Block& block) const;

 private:
  void fill(const Block& block, const std::byte* origin);
  const std::byte* codes_of(std::int64_t number) const {
    return codes_ + (number - first_) * block_pitch_;
  }

  const Walk& walk_;
  const Kernels& kernels_;
  const std::int64_t column_stride_;
  const int element_bytes_;
  const int across_;  // The blocks that lie side by side: those of a line, where lines are joined.
  const int gap_;     // Between rows that are blocks, it keeps a column out of a single cache set.
  int most_rows_;
  std::vector<std::byte> memory_;
  std::byte* codes_;

  // What it now holds: the blocks numbered from first_ to before end_.
  const std::byte* origin_ = nullptr;
  std::int64_t first_ = 0, end_ = 0;
  int rows_ = 0, block_pitch_ = 0;
};

}  // namespace ulpcheck
