#include "engine/traversal/operand_buffer.hpp"

#include <cstdint>
#include <cstring>

#include "kernels/lane_set.hpp"

namespace ulpcheck {
namespace {

alignas(64) constexpr double kZeros[2 * kBlockLanes] = {};

template <int kBytes>
void gather_strided(const std::byte* origin, const std::int64_t* row_offsets, int rows, int columns,
                    std::int64_t column_stride, std::byte* out) {
  for (int row = 0; row < rows; ++row) {
    const std::byte* in = origin + row_offsets[row];
#pragma GCC unroll 4
    for (int column = 0; column < columns; ++column, out += kBytes) {
      std::memcpy(out, in + column * column_stride, kBytes);
    }
  }
}

// A call of memcpy takes longer than a short row. Prefetches among the copies overlap with them.
inline void copy_row(const std::byte* in, int bytes, std::int64_t ahead, std::byte* out) {
  constexpr int kLine = 64, kHalf = 32;
  int at = 0;
  for (; at + kLine <= bytes; at += kLine) {
    prefetch(in, ahead + at);
    std::memcpy(out + at, in + at, kLine);
  }
  prefetch(in, ahead + bytes - 1);
  if (at == bytes) return;
  prefetch(in, ahead + at);
  if (bytes < kHalf) return void(std::memcpy(out, in, bytes));
  if (bytes - at > kHalf) std::memcpy(out + at, in + at, kHalf);
  std::memcpy(out + bytes - kHalf, in + bytes - kHalf, kHalf);
}

std::uint16_t reversed(std::uint16_t code) { return __builtin_bswap16(code); }
std::uint32_t reversed(std::uint32_t code) { return __builtin_bswap32(code); }
std::uint64_t reversed(std::uint64_t code) { return __builtin_bswap64(code); }

template <typename Code>
void reverse_each(std::byte* codes, int count) {
  for (int i = 0; i < count; ++i, codes += sizeof(Code)) {
    Code code;
    std::memcpy(&code, codes, sizeof code);
    code = reversed(code);
    std::memcpy(codes, &code, sizeof code);
  }
}

}  // namespace

OperandBuffer::OperandBuffer(const Tensor& tensor, const Walk& walk, int track,
                             const Kernels& kernels)
    : tensor_(tensor),
      kernels_(kernels),
      row_offsets_(walk.row_offsets(track)),
      column_stride_(walk.column_stride(track)),
      track_(track),
      element_bytes_(tensor.element_bytes()) {
  const std::int64_t pitch = row_offsets_.size() > 1 ? row_offsets_[1] : 0;
  bool even = pitch > 0 && pitch <= kBlockLanes * element_bytes_ && pitch % element_bytes_ == 0;
  for (std::int64_t row = 0; even && row < std::ssize(row_offsets_); ++row) {
    even = row_offsets_[row] == row * pitch;
  }
  if (even) dense_columns_ = static_cast<int>(pitch / element_bytes_);
  if (column_stride_ == element_bytes_ && row_offsets_.size() > 1) {
    constexpr std::int64_t kLongestStretch = 256 << 10;  // Two must fit in the second cache.
    const Walk::Axis& moving = walk.axes()[walk.moving_axis()];
    const std::int64_t row_bytes = walk.axes()[0].step * element_bytes_;
    const std::int64_t bytes = pitch * std::ssize(row_offsets_);
    if (moving.step == 1 && moving.strides[track] == row_bytes &&
        moving.extent * row_bytes == pitch && bytes <= kLongestStretch) {
      stretch_ = {bytes, moving.extent};
    }
  }
  if (Panel::suits(walk, track, element_bytes_)) panel_.emplace(walk, track, element_bytes_);
}

std::ptrdiff_t OperandBuffer::load_before(const Block& block, const Block& later) {
  ahead_ = later.origins[track_] - block.origins[track_];
  load(block);
  if (stretch_.blocks > 0) {
    const std::int64_t row_bytes = block.columns * element_bytes_;
    const std::int64_t done = stretch_.blocks - block.left;
    return distance(codes_, origin_, stretch_.bytes + done * (block.rows - 1) * row_bytes);
  }
  if (codes_ != origin_) return panel_ ? panel_->to_prefetch(codes_) : 0;
  // The kernels prefetch as many lines as the block fills, but it may reach into one more.
  prefetch(origin_, ahead_ + later.count() * element_bytes_ - 1);
  return ahead_;
}

void OperandBuffer::load_elsewhere(const Block& block, const std::byte* origin) {
  const std::byte* rows = panel_ ? panel_->rows_of(block, origin) : nullptr;
  if (is_dense(block.rows, block.columns)) rows = origin;
  if (rows && block.count() % kWordLanes == 0 && !tensor_.byte_swapped) {
    codes_ = rows;
    return;
  }
  if (rows) {
    copy_row(rows, block.count() * element_bytes_, rows == origin ? ahead_ : 0, gathered_);
  } else {
    gather(origin, block);
  }
  if (tensor_.byte_swapped) swap_bytes(block.count() * (tensor_.complex ? 2 : 1));
  const int padding = words_for(block.count()) * kWordLanes - block.count();
  std::memset(gathered_ + block.count() * element_bytes_, 0, padding * element_bytes_);
  codes_ = gathered_;
}

void OperandBuffer::load_codes(const std::byte* codes, int count) {
  codes_ = codes;
  origin_ = nullptr;
  rows_ = 1;
  columns_ = count;
  real_ = nullptr;
}

void OperandBuffer::load_zeros() {
  load_codes(reinterpret_cast<const std::byte*>(kZeros), rows_ * columns_);
}

bool OperandBuffer::is_all_zero_bits() const {
  const int lines = words_for(rows_ * columns_) * element_bytes_;
  return kernels_.equal_lines({{codes_}, {reinterpret_cast<const std::byte*>(kZeros)}}, lines);
}

void OperandBuffer::gather(const std::byte* origin, const Block& block) {
  const int row_bytes = block.columns * element_bytes_;
  if (column_stride_ == element_bytes_ && block.columns >= 8) {
    const std::int64_t *offsets = row_offsets_.data(), ahead = ahead_;
    for (int row = 0, rows = block.rows; row < rows; ++row) {
      copy_row(origin + offsets[row], row_bytes, ahead, gathered_ + row * row_bytes);
    }
    return;
  }
  for_element_size(element_bytes_, [&]<int kBytes>() {
    gather_strided<kBytes>(origin, row_offsets_.data(), block.rows, block.columns, column_stride_,
                           gathered_);
  });
}

void OperandBuffer::swap_bytes(int count) {
  if (tensor_.format->bytes == 2) reverse_each<std::uint16_t>(gathered_, count);
  if (tensor_.format->bytes == 4) reverse_each<std::uint32_t>(gathered_, count);
  if (tensor_.format->bytes == 8) reverse_each<std::uint64_t>(gathered_, count);
}

void OperandBuffer::decode() {
  if (real_) return;
  const Format& format = *tensor_.format;
  const int words = words_for(rows_ * columns_);
  const int parts = tensor_.complex ? 2 : 1;

  const bool aligned = reinterpret_cast<std::uintptr_t>(codes_) % alignof(double) == 0;
  const double* values = reinterpret_cast<const double*>(aligned ? codes_ : nullptr);
  if (!(is_float(format) && format.bits == 64 && aligned)) {
    double* decoded = tensor_.complex ? interleaved_ : real_plane_;
    ordinary_ = kernels_.decode(format, codes_, parts * words, decoded);
    values = decoded;
  }
  if (tensor_.complex) kernels_.split_complex(values, words, real_plane_, imaginary_plane_);
  real_ = tensor_.complex ? real_plane_ : values;
}

const double* OperandBuffer::imaginary() const {
  return tensor_.complex ? imaginary_plane_ : kZeros;
}

}  // namespace ulpcheck
