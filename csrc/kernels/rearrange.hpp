// Moves the elements of a tensor in another layout into the order of a block's lanes.
#pragma once

#include "kernels/codes.hpp"
#include "model/shuffle.hpp"

namespace ulpcheck {
namespace {

// Wider moves would gain nothing, because the second cache sets the pace.
constexpr int kMoveBytes = sizeof(Bits) < 32 ? 16 : 32;

template <int kBytes>
[[gnu::always_inline]] inline void move(const std::byte* in, std::byte* out) {
  typedef std::uint64_t Vector __attribute__((vector_size(kMoveBytes)));
#pragma GCC unroll 4
  for (int at = 0; at < kBytes; at += kMoveBytes) {
    const Vector part = load_as<Vector>(in + at);
    __builtin_memcpy(out + at, &part, sizeof part);
  }
}

// A call of memcpy takes longer than a short row. Prefetches among the copies overlap with them.
void gather_rows(const std::byte* origin, const std::int64_t* offsets, int rows, int bytes,
                 std::ptrdiff_t ahead, std::byte* out) {
  constexpr int kLine = 64, kHalf = 32;
  for (int row = 0; row < rows; ++row, out += bytes) {
    const std::byte* in = origin + offsets[row];
    int at = 0;
    for (; at + kLine <= bytes; at += kLine) {
      prefetch_at(in, ahead + at);
      move<kLine>(in + at, out + at);
    }
    prefetch_at(in, ahead + bytes - 1);
    if (at == bytes) continue;
    prefetch_at(in, ahead + at);
    if (bytes < kHalf) {
      __builtin_memcpy(out, in, bytes);
      continue;
    }
    if (bytes - at > kHalf) move<kHalf>(in + at, out + at);
    move<kHalf>(in + bytes - kHalf, out + bytes - kHalf);
  }
}

// One or two squares side by side. A square is 16 bytes wide, and has as many rows as columns.
template <typename Code, int kElementBytes, int kSquares>
struct Tile {
  static constexpr int kBytes = kElementBytes, kRows = 16 / kBytes, kColumns = kSquares * kRows;
  typedef Code Vector __attribute__((vector_size(16 * kSquares)));

  [[gnu::always_inline]] static Vector load_columns(const std::byte* in,
                                                    [[maybe_unused]] std::int64_t stride) {
#if defined(__AVX2__)
    if constexpr (kSquares == 2) {
      return Vector(_mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(in + kRows * stride),
                                        reinterpret_cast<const __m128i*>(in)));
    }
#endif
    return load_as<Vector>(in);
  }

  // Interleaves the first or second halves of each square's row in x and in y.
  template <int kHalf>
  [[gnu::always_inline]] static Vector interleave(Vector x, Vector y) {
    constexpr auto kPick = [](int lane) {
      return lane / kRows * kRows + (lane % kRows + kHalf * kRows) / 2 + lane % 2 * kColumns;
    };
    return shuffle<kPick>(x, y);
  }

  [[gnu::always_inline]] static void transpose(const std::byte* in, std::int64_t stride,
                                               std::byte* out, std::int64_t pitch) {
    Vector rows[kRows], next[kRows];
#pragma GCC unroll 16
    for (int i = 0; i < kRows; ++i) rows[i] = load_columns(in + i * stride, stride);
    if constexpr (kRows > 1) {
#pragma GCC unroll 4
      for (int round = 1; round < kRows; round *= 2) {
#pragma GCC unroll 8
        for (int i = 0; i < kRows / 2; ++i) {
          next[2 * i] = interleave<0>(rows[i], rows[i + kRows / 2]);
          next[2 * i + 1] = interleave<1>(rows[i], rows[i + kRows / 2]);
        }
#pragma GCC unroll 16
        for (int i = 0; i < kRows; ++i) rows[i] = next[i];
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < kRows; ++i) __builtin_memcpy(out + i * pitch, &rows[i], sizeof(Vector));
  }
};

constexpr int kTransposeAhead = 4 << 10;  // Bytes.

template <typename Tile>
void transpose_by_tiles(const Transposition& job) {
  constexpr int kBytes = Tile::kBytes, kRows = Tile::kRows, kColumns = Tile::kColumns;
  const auto [in, stride, next, rows, columns, out, pitch] = job;
  const int bytes_ahead = (stride == rows * kBytes ? 1 : 2) * kTransposeAhead;
  const int wanted_ahead = bytes_ahead / (rows * kBytes) + kColumns;
  const int columns_ahead = (wanted_ahead < columns ? wanted_ahead : columns) / kColumns * kColumns;
  const int prefetch_step = (stride < 0 ? -stride : stride) <= 64 / kRows ? kRows : 1;

  // A few channels side by side make a square with the start of the columns that follow them.
  const bool fills_up = rows < kRows && stride == rows * kBytes;
  const int tiled_rows = fills_up ? kRows : rows / kRows * kRows;
  const int usable_columns = columns - (fills_up ? kRows : 0);
  const int tiled_columns = usable_columns < kColumns ? 0 : usable_columns;
  for (int wanted = 0; wanted < tiled_columns; wanted += kColumns) {
    // The last tile may overlap the one before.
    const int column = wanted + kColumns <= tiled_columns ? wanted : tiled_columns - kColumns;
    const std::byte* from = in + column * stride;
    const bool wraps = column + columns_ahead >= columns;
    const std::int64_t ahead = columns_ahead * stride + (wraps ? next - columns * stride : 0);
    const auto prefetch_row = [&, stride = stride](int row) {
      for (int i = 0; i < kColumns; i += prefetch_step)
        prefetch_at(from, ahead + i * stride + row * kBytes);
    };
    for (int row = 0; row < tiled_rows; row += kRows) {
      if (row * kBytes % 64 == 0) prefetch_row(row);
      Tile::transpose(from + row * kBytes, stride, out + row * pitch + column * kBytes, pitch);
    }
    if (!fills_up) prefetch_row(rows - 1);
  }
  for (int row = tiled_rows; row < rows; ++row) {
#pragma GCC unroll 4
    for (int column = 0; column < tiled_columns; ++column) {
      __builtin_memcpy(out + row * pitch + column * kBytes, in + column * stride + row * kBytes,
                       kBytes);
    }
  }
  for (int column = tiled_columns; column < columns; ++column) {
#pragma GCC unroll 4
    for (int row = 0; row < rows; ++row) {
      __builtin_memcpy(out + row * pitch + column * kBytes, in + column * stride + row * kBytes,
                       kBytes);
    }
  }
}

constexpr int kStripBytes = 512;

// Columns that lie a large power of two apart share a cache set, and a tile has more of them than
// a set has ways. So this first copies a strip of columns side by side.
template <typename Tile>
void transpose_by_strips(const Transposition& job) {
  constexpr int kBytes = Tile::kBytes, kStripColumns = 64 / kBytes, kStripPitch = kStripBytes + 64;
  const auto [in, stride, next, rows, columns, out, pitch] = job;
  alignas(64) std::byte strip[kStripColumns * kStripPitch];
  const int bytes = rows * kBytes, ahead = kTransposeAhead / bytes;
  for (int column = 0; column < columns; column += kStripColumns) {
    for (int i = 0; i < kStripColumns; ++i) {
      const std::byte* from = in + (column + i) * stride;
      const bool wraps = column + i + ahead >= columns;
      const std::int64_t later = ahead * stride + (wraps ? next - columns * stride : 0);
      for (int at = 0; at < bytes; at += 64) {
        prefetch_at(from, later + at);
        move<64>(from + at, strip + i * kStripPitch + at);
      }
      prefetch_at(from, later + bytes - 1);
    }
    for (int row = 0; row < rows; row += Tile::kRows) {
      for (int i = 0; i < kStripColumns; i += Tile::kColumns) {
        Tile::transpose(strip + i * kStripPitch + row * kBytes, kStripPitch,
                        out + row * pitch + (column + i) * kBytes, pitch);
      }
    }
  }
}

template <typename Code, int kBytes = sizeof(Code)>
void transpose_as(const Transposition& job) {
  using Wide = Tile<Code, kBytes, kMoveBytes / 16>;
  if constexpr (kBytes <= 8) {
    const int bytes = job.rows * kBytes;
    const bool fills_strips =
        bytes % 64 == 0 && bytes <= kStripBytes && job.columns * kBytes % 64 == 0;
    if (fills_strips && job.stride % 1024 == 0) return transpose_by_strips<Wide>(job);
  }
  if (job.columns < Wide::kColumns) return transpose_by_tiles<Tile<Code, kBytes, 1>>(job);
  transpose_by_tiles<Wide>(job);
}

void transpose(const Transposition& job, int bytes) {
  if (bytes == 16) return transpose_as<std::uint64_t, 16>(job);
  for_width(bytes, []<typename Code>() { return &transpose_as<Code>; })(job);
}

}  // namespace
}  // namespace ulpcheck
