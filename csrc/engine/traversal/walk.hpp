// Cuts a shape into blocks, in an order that suits the memory layout of the tensors.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/kernels.hpp"
#include "model/tensor.hpp"

namespace ulpcheck {

// Up to kBlockLanes elements: `rows` runs of `columns` each, which fill the lanes row by row.
struct Block {
  int rows = 0;
  int columns = 0;
  Dims origins;  // For each track, the offset of the first element.

  std::int64_t number = -1;
  std::int64_t left = 0;         // The extent of Walk::moving_axis() from this block to its end.
  std::int64_t lines_after = 0;  // Where lines are joined, how many follow this block's.

  int count() const { return rows * columns; }
};

// A track is a set of strides, and so gives each element an offset. It describes a tensor's
// memory, or the flat index by which elements are reported.
class Walk {
 public:
  struct Axis {
    std::int64_t extent;
    Dims strides;            // For each track.
    std::int64_t step = 1;   // How much of the axis one block spans.
    std::int64_t steps = 1;  // How many blocks lie along it.
  };

  Walk() = default;

  // A block takes its shape from the memory order of the track `lead`, and the blocks follow each
  // other in that of `second`. So both are read in long runs, whatever their layouts.
  Walk(const Dims& shape, const std::vector<const Dims*>& tracks, int lead, int second);

  const std::vector<Axis>& axes() const { return axes_; }
  std::int64_t block_count() const { return block_count_; }

  // The axis along which one block usually follows another.
  int moving_axis() const { return order_[0]; }

  // Whether the lines along axis 0 have whole blocks, and lie end to end on all tracks but one.
  bool can_join_lines(int but_track) const;

  // Makes the blocks follow those lines, and runs go on from each to the next. The one track then
  // has no block_stride() that holds for a whole run.
  void join_lines();
  bool joins_lines() const { return joins_lines_; }

  // Whether each row of a block goes on, in this track's memory, with a row of the next block.
  bool interleaves_rows(int track) const {
    const Axis &columns = axes_[0], &moving = axes_[moving_axis()];
    return row_offsets_[track].size() > 1 && moving_axis() > 1 && columns.strides[track] != 0 &&
           moving.strides[track] == columns.strides[track] * columns.extent;
  }

  void locate(std::int64_t number, Block& block) const {
    const std::int64_t step = axes_[moving_axis()].step, moves = number - block.number;
    if (moves < 1 || block.left < (moves + 1) * step) return seek(number, block);
    block.number = number;
    block.left -= moves * step;
    for (std::size_t track = 0; track < block_strides_.size(); ++track) {
      block.origins[track] += moves * block_strides_[track];
    }
  }

  // How many blocks of this one's shape follow each other along the moving axis, from it on.
  std::int64_t run_length(const Block& block) const {
    const Axis& moving = axes_[moving_axis()];
    return block.left / moving.step + block.lines_after * moving.steps;
  }
  std::int64_t block_stride(int track) const { return block_strides_[track]; }

  // Offsets from a block's origin. They are the same in every block.
  std::int64_t column_stride(int track) const { return axes_[0].strides[track]; }
  const Dims& row_offsets(int track) const { return row_offsets_[track]; }

  std::int64_t offset(const Block& block, int track, int lane) const {
    return block.origins[track] + row_offsets_[track][lane / block.columns] +
           lane % block.columns * column_stride(track);
  }

  void list_offsets(const Block& block, int track, std::span<const int> lanes,
                    std::int64_t* offsets) const;

 private:
  void seek(std::int64_t number, Block& block) const;
  void order_axes(int lead, int second);
  void merge_axes();
  void choose_row_axis(int second);
  void size_blocks();
  void order_blocks(int second);
  void list_row_offsets();

  std::vector<Axis> axes_;  // The fastest first. Columns run along axis 0.
  std::vector<int> order_;  // The axes as the blocks count through them, the fastest first.
  Dims block_strides_;
  std::vector<Dims> row_offsets_;
  std::int64_t block_count_ = 1;
  bool joins_lines_ = false;
};

}  // namespace ulpcheck
