// Cuts a shape into blocks, in an order that suits the memory layout of the tensors.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/kernels.hpp"
#include "model/tensor.hpp"

namespace ulpcheck {

// Up to kBlockLanes elements: `rows` runs of `columns` each, which fill the lanes row by row.
struct Block {
  int rows = 0;
  int columns = 0;
  Dims origins;  // For each track, the offset of the first element.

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

  // Follows the memory order of the track `lead`. Where that of `second` differs, blocks become
  // tiles that use whole cache lines of both.
  Walk(const Dims& shape, const std::vector<const Dims*>& tracks, int lead, int second);

  const std::vector<Axis>& axes() const { return axes_; }
  std::int64_t block_count() const { return block_count_; }
  void locate(std::int64_t number, Block& block) const;

  // How many whole blocks lie end to end along the first axis, from this one on.
  std::int64_t run_length(std::int64_t number) const {
    return axes_[0].step == kBlockLanes ? axes_[0].extent / kBlockLanes - number % axes_[0].steps
                                        : 0;
  }

  // Offsets from a block's origin. They are the same in every block.
  std::int64_t column_stride(int track) const { return axes_[0].strides[track]; }
  const Dims& row_offsets(int track) const { return row_offsets_[track]; }

  std::int64_t offset(const Block& block, int track, int lane) const {
    return block.origins[track] + row_offsets_[track][lane / block.columns] +
           lane % block.columns * column_stride(track);
  }

 private:
  void order_axes(int lead, int second);
  void merge_axes();
  std::int64_t arrange_tiles(int lead, int second);
  void size_blocks(std::int64_t max_columns);
  void list_row_offsets();

  std::vector<Axis> axes_;  // The fastest first. Columns run along axis 0.
  std::vector<Dims> row_offsets_;
  std::int64_t block_count_ = 1;
};

}  // namespace ulpcheck
