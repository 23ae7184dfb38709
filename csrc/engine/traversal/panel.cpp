#include "engine/traversal/panel.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "engine/traversal/memory.hpp"

namespace ulpcheck {
namespace {

constexpr int kPanelBytes = 512 << 10;  // Long runs from memory matter more than the L2 cache.

}  // namespace

bool Panel::suits(const Walk& walk, int track, int element_bytes) {
  const std::vector<Walk::Axis>& axes = walk.axes();
  return axes.size() > 1 && axes[1].strides[track] == element_bytes &&
         axes[0].strides[track] != element_bytes && axes[0].strides[track] != 0 &&
         walk.moving_axis() == 1 && axes[1].steps > 1;
}

Panel::Panel(const Walk& walk, int track, int element_bytes, const Kernels& kernels)
    : walk_(walk),
      kernels_(kernels),
      column_stride_(walk.column_stride(track)),
      element_bytes_(element_bytes) {
  const Walk::Axis &columns = walk.axes()[0], &rows = walk.axes()[1];
  const std::int64_t row_bytes = columns.step * element_bytes;
  most_rows_ =
      static_cast<int>(std::min(rows.extent, kPanelBytes / (row_bytes * rows.step) * rows.step));
  memory_.resize(
      std::max(most_rows_, 16 / element_bytes) * (row_bytes + (rows.step == 1 ? 64 : 0)) + 64);
}

const std::byte* Panel::rows_of(const Block& block, const std::byte* origin) {
  std::byte* aligned = memory_.data() + -reinterpret_cast<std::uintptr_t>(memory_.data()) % 64;
  const std::ptrdiff_t offset = distance(origin_, origin, 0);
  if (block.columns == columns_ && offset >= 0 && offset < rows_ * element_bytes_) {
    row_ = static_cast<int>(offset) >> std::countr_zero<unsigned>(element_bytes_);
    if (row_ * element_bytes_ == offset && row_ + block.rows <= rows_)
      return aligned + row_ * pitch_;
  }
  row_ = 0;
  origin_ = origin;
  rows_ = static_cast<int>(std::min<std::int64_t>(block.left, most_rows_));
  columns_ = block.columns;
  // Where each row is a block, a spare line between them keeps a column out of a single cache set.
  pitch_ = columns_ * element_bytes_ + (walk_.axes()[1].step == 1 ? 64 : 0);
  const std::int64_t next = block.left > rows_ ? rows_ * element_bytes_ : columns_ * column_stride_;
  kernels_.transpose({origin, column_stride_, next, rows_, columns_, aligned, pitch_},
                     element_bytes_);
  return aligned;
}

Course Panel::course(const Block& block, const std::byte* codes) const {
  Course course{.codes = codes,
                .step = std::int64_t{block.rows} * pitch_,
                .ahead = pitch_,
                .blocks = (rows_ - row_) / block.rows};
  if (column_stride_ == rows_ * element_bytes_) {
    const std::int64_t row_bytes = columns_ * element_bytes_;
    course.ahead = distance(codes, origin_, (rows_ + row_) * row_bytes);
    course.ahead_step = block.rows * row_bytes - course.step;
  }
  return course;
}

}  // namespace ulpcheck
