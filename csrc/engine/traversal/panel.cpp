#include "engine/traversal/panel.hpp"

#include <algorithm>
#include <cstdint>
#include <tuple>

#include "engine/traversal/memory.hpp"

namespace ulpcheck {
namespace {

// For each block across. Long runs from memory matter more than the L2 cache.
constexpr int kPanelBytes = 512 << 10;

}  // namespace

bool Panel::suits(const Walk& walk, int track, int element_bytes) {
  const std::vector<Walk::Axis>& axes = walk.axes();
  return axes.size() > 1 && axes[1].strides[track] == element_bytes &&
         axes[0].strides[track] != element_bytes && axes[0].strides[track] != 0 &&
         (walk.moving_axis() == 1 || walk.joins_lines()) && axes[1].steps > 1;
}

Panel::Panel(const Walk& walk, int track, int element_bytes, const Kernels& kernels)
    : walk_(walk),
      kernels_(kernels),
      column_stride_(walk.column_stride(track)),
      element_bytes_(element_bytes),
      across_(walk.joins_lines() ? static_cast<int>(walk.axes()[0].steps) : 1),
      gap_(walk.axes()[1].step == 1 ? 64 : 0) {
  const Walk::Axis &columns = walk.axes()[0], &rows = walk.axes()[1];
  const std::int64_t row_bytes = columns.step * element_bytes;
  most_rows_ =
      static_cast<int>(std::min(rows.extent, kPanelBytes / (row_bytes * rows.step) * rows.step));
  memory_.resize(std::max(most_rows_, 16 / element_bytes) * (row_bytes + gap_) * across_ + 64);
  codes_ = memory_.data() + -reinterpret_cast<std::uintptr_t>(memory_.data()) % 64;
}

const std::byte* Panel::rows_of(const Block& block, const std::byte* origin, std::int64_t moves) {
  if (block.number < first_ || block.number >= end_) fill(block, origin);
  return codes_of(block.number + moves);
}

// From the start of the block's line, if lines are joined, and otherwise from the block.
void Panel::fill(const Block& block, const std::byte* origin) {
  const std::int64_t before = block.number % across_, part = block.columns * column_stride_;
  const std::int64_t rows_left = walk_.joins_lines() ? block.lines_after + 1 : block.left;
  const int block_rows = static_cast<int>(walk_.axes()[1].step);
  const int pitch = block.columns * element_bytes_ + gap_;
  const auto held = std::tuple(origin_, rows_, block_pitch_);
  origin_ = origin - before * part;
  rows_ = static_cast<int>(std::min<std::int64_t>(rows_left, most_rows_));
  block_pitch_ = block_rows * pitch;
  first_ = block.number - before;
  end_ = first_ + (rows_ + block_rows - 1) / block_rows * across_;
  if (held == std::tuple(origin_, rows_, block_pitch_)) return;  // It is broadcast.
  for (int i = 0; i < across_; ++i) {
    const bool goes_down = i + 1 == across_ && rows_left > rows_;
    const std::int64_t next = goes_down ? rows_ * element_bytes_ - i * part : part;
    kernels_.transpose({origin_ + i * part, column_stride_, next, rows_, block.columns,
                        codes_ + i * pitch, pitch * across_},
                       element_bytes_);
  }
}

Course Panel::course(const Block& block) const {
  const std::byte* codes = codes_of(block.number);
  Course course{.codes = codes,
                .step = block_pitch_,
                .ahead = block_pitch_ / walk_.axes()[1].step,
                .blocks = end_ - block.number};
  if (column_stride_ == rows_ * element_bytes_) {
    const std::int64_t row_bytes = block.columns * element_bytes_;
    const std::int64_t block_bytes = walk_.axes()[1].step * row_bytes;
    const std::int64_t done = (block.number - first_) * block_bytes;
    course.ahead = distance(codes, origin_, rows_ * row_bytes * across_ + done);
    course.ahead_step = block_bytes - course.step;
  }
  return course;
}

}  // namespace ulpcheck
