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

// For a tile whose columns are contiguous. Reading by rows would revisit each cache line, and with
// a power-of-two pitch those lines evict each other.
template <int kBytes>
void gather_columns(const std::byte* origin, const std::int64_t* row_offsets, int rows, int columns,
                    std::int64_t column_stride, std::byte* out) {
  for (int column = 0; column < columns; ++column, origin += column_stride, out += kBytes) {
#pragma GCC unroll 8
    for (int row = 0; row < rows; ++row) {
      std::memcpy(out + row * columns * kBytes, origin + row_offsets[row], kBytes);
    }
  }
}

template <int kBytes>
auto gather_for(bool by_columns) {
  return by_columns ? gather_columns<kBytes> : gather_strided<kBytes>;
}

// Prefetches `bytes` bytes from start + offset. An address outside the tensor is harmless.
void prefetch(const std::byte* start, std::int64_t offset, std::int64_t bytes) {
  const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(start) + offset;
  for (std::uintptr_t line = first & ~std::uintptr_t{63}; line < first + bytes; line += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);
  }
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
}

void OperandBuffer::load(const Block& block) {
  const std::byte* origin = tensor_.data + block.origins[track_];
  // A constant or a broadcast row repeats, so keep its decoded values.
  if (origin == origin_ && block.rows == rows_ && block.columns == columns_) return;
  origin_ = origin;
  rows_ = block.rows;
  columns_ = block.columns;
  real_ = nullptr;

  const bool dense =
      column_stride_ == element_bytes_ && (block.rows == 1 || block.columns == dense_columns_);
  if (dense && block.count() % kWordLanes == 0 && !tensor_.byte_swapped) {
    codes_ = origin;
    return;
  }
  gather(origin, block, dense);
  if (tensor_.byte_swapped) swap_bytes(block.count() * (tensor_.complex ? 2 : 1));
  const int padding = words_for(block.count()) * kWordLanes - block.count();
  std::memset(gathered_ + block.count() * element_bytes_, 0, padding * element_bytes_);
  codes_ = gathered_;
}

void OperandBuffer::load_zeros() {
  codes_ = reinterpret_cast<const std::byte*>(kZeros);
  origin_ = nullptr;
  real_ = nullptr;
}

bool OperandBuffer::is_all_zero_bits() const {
  const int lines = words_for(rows_ * columns_) * element_bytes_;
  return kernels_.equal_lines(codes_, reinterpret_cast<const std::byte*>(kZeros), lines);
}

void OperandBuffer::gather(const std::byte* origin, const Block& block, bool dense) {
  const int row_bytes = block.columns * element_bytes_;
  if (dense) {
    std::memcpy(gathered_, origin, block.rows * row_bytes);
  } else if (column_stride_ == element_bytes_ && block.columns >= 8) {
    for (int row = 0; row < block.rows; ++row) {
      if (block.rows > 1) prefetch(origin, row_offsets_[row] + 2 * row_bytes, row_bytes);
      std::memcpy(gathered_ + row * row_bytes, origin + row_offsets_[row], row_bytes);
    }
  } else {
    const bool by_columns =
        block.rows >= 4 && row_offsets_[1] == element_bytes_ && column_stride_ >= 64;
    for (int column = 0; by_columns && column < block.columns; ++column) {
      prefetch(origin, (block.columns + column) * column_stride_, block.rows * element_bytes_);
    }
    const auto copy = element_bytes_ == 1   ? gather_for<1>(by_columns)
                      : element_bytes_ == 2 ? gather_for<2>(by_columns)
                      : element_bytes_ == 4 ? gather_for<4>(by_columns)
                      : element_bytes_ == 8 ? gather_for<8>(by_columns)
                                            : gather_for<16>(by_columns);
    copy(origin, row_offsets_.data(), block.rows, block.columns, column_stride_, gathered_);
  }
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
