#include "engine/traversal/panel.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "engine/traversal/memory.hpp"
#include "model/shuffle.hpp"

namespace ulpcheck {
namespace {

constexpr int kPanelBytes = 256 << 10;  // Well within the L2 cache.
constexpr int kBytesAhead = 8 << 10;

// Transposes a square of 16 bytes by as many rows, with log2(rows) rounds of interleaving.
template <typename Code>
[[gnu::always_inline]] inline void transpose_square(const std::byte* in, std::int64_t in_pitch,
                                                    std::byte* out, std::int64_t out_pitch) {
  typedef Code Vector __attribute__((vector_size(16)));
  constexpr int kSide = 16 / sizeof(Code);
  Vector rows[kSide], next[kSide];
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) std::memcpy(&rows[i], in + i * in_pitch, 16);
#pragma GCC unroll 4
  for (int round = 1; round < kSide; round *= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < kSide / 2; ++i) {
      const Vector x = rows[i], y = rows[i + kSide / 2];
      next[2 * i] = shuffle<[](int lane) { return lane / 2 + lane % 2 * kSide; }>(x, y);
      next[2 * i + 1] =
          shuffle<[](int lane) { return (lane + kSide) / 2 + lane % 2 * kSide; }>(x, y);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kSide; ++i) rows[i] = next[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) std::memcpy(out + i * out_pitch, &rows[i], 16);
}

// Column c of the output is contiguous at in + c * stride. The next panel begins at in + next.
template <int kBytes>
void transpose(const std::byte* in, std::int64_t stride, std::int64_t next, int rows, int columns,
               std::byte* out, std::int64_t pitch) {
  constexpr int kSide = 16 / kBytes, kLine = 64 / kBytes;
  const int columns_ahead =
      std::min(columns, kBytesAhead / (rows * kBytes) + kSide) / kSide * kSide;
  const int prefetch_step = std::abs(stride) <= 64 / kSide ? kSide : 1;

  // A few channels side by side make a square with the start of the columns that follow them.
  const bool fills_up = rows < kSide && stride == rows * kBytes;
  const int square_rows = fills_up ? kSide : rows / kSide * kSide;
  const int square_columns = std::max(columns - (fills_up ? kSide : 0), 0) / kSide * kSide;
  for (int column = 0; column < square_columns; column += kSide) {
    const std::byte* from = in + column * stride;
    const bool wraps = column + columns_ahead >= columns;
    const std::int64_t ahead = columns_ahead * stride + (wraps ? next - columns * stride : 0);
    const auto prefetch_row = [&](int row) {
      for (int i = 0; i < kSide; i += prefetch_step)
        prefetch(from, ahead + i * stride + row * kBytes);
    };
    for (int row = 0; row < square_rows; row += kSide) {
      if (row % kLine == 0) prefetch_row(row);
      std::byte* to = out + row * pitch + column * kBytes;
      if constexpr (kSide == 1) {
        std::memcpy(to, from + row * kBytes, kBytes);
      } else {
        transpose_square<UnsignedOfSize<kBytes>>(from + row * kBytes, stride, to, pitch);
      }
    }
    if (!fills_up) prefetch_row(rows - 1);
  }
  const auto copy = [&](int row, int column) {
    std::memcpy(out + row * pitch + column * kBytes, in + column * stride + row * kBytes, kBytes);
  };
  for (int row = square_rows; row < rows; ++row) {
#pragma GCC unroll 4
    for (int column = 0; column < square_columns; ++column) copy(row, column);
  }
  for (int column = square_columns; column < columns; ++column) {
#pragma GCC unroll 4
    for (int row = 0; row < rows; ++row) copy(row, column);
  }
}

}  // namespace

bool Panel::suits(const Walk& walk, int track, int element_bytes) {
  const std::vector<Walk::Axis>& axes = walk.axes();
  return axes.size() > 1 && axes[1].strides[track] == element_bytes &&
         axes[0].strides[track] != element_bytes && axes[0].strides[track] != 0 &&
         walk.moving_axis() == 1 && axes[1].steps > 1;
}

Panel::Panel(const Walk& walk, int track, int element_bytes)
    : walk_(walk), column_stride_(walk.column_stride(track)), element_bytes_(element_bytes) {
  const Walk::Axis &columns = walk.axes()[0], &rows = walk.axes()[1];
  const std::int64_t row_bytes = columns.step * element_bytes;
  most_rows_ =
      static_cast<int>(std::min(rows.extent, kPanelBytes / (row_bytes * rows.step) * rows.step));
  memory_.resize(
      std::max(most_rows_, 16 / element_bytes) * (row_bytes + (rows.step == 1 ? 64 : 0)) + 64);
}

const std::byte* Panel::rows_of(const Block& block, const std::byte* origin) {
  std::byte* aligned = memory_.data() + -reinterpret_cast<std::uintptr_t>(memory_.data()) % 64;
  const auto distance =
      reinterpret_cast<std::uintptr_t>(origin) - reinterpret_cast<std::uintptr_t>(origin_);
  if (block.columns == columns_ && distance < static_cast<unsigned>(rows_ * element_bytes_)) {
    const int offset = static_cast<int>(distance), row = offset / element_bytes_;
    if (offset % element_bytes_ == 0 && row + block.rows <= rows_) return aligned + row * pitch_;
  }
  origin_ = origin;
  rows_ = static_cast<int>(std::min<std::int64_t>(block.left, most_rows_));
  columns_ = block.columns;
  // Where each row is a block, a spare line between them keeps a column out of a single cache set.
  pitch_ = columns_ * element_bytes_ + (walk_.axes()[1].step == 1 ? 64 : 0);
  const std::int64_t next = block.left > rows_ ? rows_ * element_bytes_ : columns_ * column_stride_;
  for_element_size(element_bytes_, [&]<int kBytes>() {
    transpose<kBytes>(origin, column_stride_, next, rows_, columns_, aligned, pitch_);
  });
  return aligned;
}

}  // namespace ulpcheck
