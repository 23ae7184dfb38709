#include "engine/traversal/panel.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "engine/traversal/memory.hpp"
#include "model/shuffle.hpp"

namespace ulpcheck {
namespace {

constexpr int kPanelBytes = 512 << 10;  // Long runs from memory matter more than the L2 cache.
constexpr int kBytesAhead = 8 << 10;
constexpr int kStripBytes = kPanelBytes / kBlockLanes;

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

// Columns that lie a large power of two apart share a cache set, and a square of narrow codes has
// more of them than a set has ways. So this first copies a strip of columns side by side.
template <int kBytes>
void transpose_by_strips(const std::byte* in, std::int64_t stride, std::int64_t next, int rows,
                         int columns, std::byte* out, std::int64_t pitch) {
  constexpr int kSide = 16 / kBytes, kStripColumns = 64 / kBytes, kStripPitch = kStripBytes + 64;
  alignas(64) std::byte strip[kStripColumns * kStripPitch];
  const int bytes = rows * kBytes, ahead = kBytesAhead / 2 / bytes;
  for (int column = 0; column < columns; column += kStripColumns) {
    for (int i = 0; i < kStripColumns; ++i) {
      const std::byte* from = in + (column + i) * stride;
      const bool wraps = column + i + ahead >= columns;
      const std::int64_t later = ahead * stride + (wraps ? next - columns * stride : 0);
      for (int at = 0; at < bytes; at += 64) {
        prefetch(from, later + at);
        std::memcpy(strip + i * kStripPitch + at, from + at, 64);
      }
      prefetch(from, later + bytes - 1);
    }
    for (int row = 0; row < rows; row += kSide) {
      for (int i = 0; i < kStripColumns; i += kSide) {
        transpose_square<UnsignedOfSize<kBytes>>(strip + i * kStripPitch + row * kBytes,
                                                 kStripPitch,
                                                 out + row * pitch + (column + i) * kBytes, pitch);
      }
    }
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
  for_element_size(element_bytes_, [&]<int kBytes>() {
    auto run = transpose<kBytes>;
    if constexpr (kBytes <= 2) {
      const bool fills_strips =
          rows_ * kBytes % 64 == 0 && rows_ * kBytes <= kStripBytes && columns_ * kBytes % 64 == 0;
      if (fills_strips && column_stride_ % 1024 == 0) run = transpose_by_strips<kBytes>;
    }
    run(origin, column_stride_, next, rows_, columns_, aligned, pitch_);
  });
  return aligned;
}

std::ptrdiff_t Panel::to_prefetch(const std::byte* codes) const {
  if (column_stride_ != rows_ * element_bytes_) return pitch_;
  return distance(codes, origin_, std::int64_t{rows_ + row_} * columns_ * element_bytes_);
}

}  // namespace ulpcheck
