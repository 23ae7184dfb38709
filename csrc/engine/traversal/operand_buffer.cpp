#include "engine/traversal/operand_buffer.hpp"

#include <algorithm>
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

// Nothing if the kernels cannot read such rows in place.
std::optional<StepMoves> moves_along(const Dims& row_offsets, int row_bytes, int code_bytes) {
  const int step_bytes = kStepLanes * code_bytes;
  if (row_bytes % std::max(64, step_bytes) != 0) return std::nullopt;
  StepMoves moves{};
  std::ptrdiff_t* move = moves.bytes;
  for (std::size_t row = 0; row < row_offsets.size(); ++row) {
    move = std::fill_n(move, row_bytes / step_bytes, step_bytes);
    if (row + 1 < row_offsets.size())
      move[-1] += row_offsets[row + 1] - row_offsets[row] - row_bytes;
  }
  return moves;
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
      block_stride_(walk.block_stride(track)),
      track_(track),
      element_bytes_(tensor.element_bytes()) {
  const std::int64_t pitch = row_offsets_.size() > 1 ? row_offsets_[1] : 0;
  bool even = pitch > 0 && pitch <= kBlockLanes * element_bytes_ && pitch % element_bytes_ == 0;
  for (std::int64_t row = 0; even && row < std::ssize(row_offsets_); ++row) {
    even = row_offsets_[row] == row * pitch;
  }
  if (even) dense_columns_ = static_cast<int>(pitch / element_bytes_);
  const auto columns = static_cast<int>(walk.axes()[0].step);
  if (column_stride_ == element_bytes_ && !tensor.byte_swapped && walk.block_count() > 1 &&
      !is_dense(static_cast<int>(row_offsets_.size()), columns)) {
    rows_in_place_ = moves_along(row_offsets_, columns * element_bytes_, tensor.format->bytes);
    rows_go_on_ = walk.interleaves_rows(track);
  }
  if (Panel::suits(walk, track, element_bytes_))
    panel_.emplace(walk, track, element_bytes_, kernels);
}

Course OperandBuffer::load_course(const Block& block, std::int64_t to_later) {
  ahead_ = to_later;
  load(block);
  const bool is_gathered = codes_ == gathered_;
  if (panel_ && !is_gathered) return panel_->course(block);
  return {.codes = codes_,
          .step = is_gathered ? 0 : block_stride_,
          .blocks = panel_ ? panel_->course(block).blocks : INT64_MAX,
          .follows_walk = !is_gathered,
          .is_copied = is_gathered && block_stride_ != 0};
}

Course OperandBuffer::course_of_run(const Block& block, std::int64_t to_later) {
  if (!rows_in_place_) return load_course(block, to_later);
  return {.codes = tensor_.data + block.origins[track_],
          .step = block_stride_,
          .follows_walk = true,
          .moves = rows_in_place_->bytes};
}

void OperandBuffer::load_elsewhere(const Block& block, const std::byte* origin,
                                   std::int64_t moves) {
  const std::byte* rows = panel_ ? panel_->rows_of(block, origin, moves) : nullptr;
  if (is_dense(block.rows, block.columns)) rows = origin;
  if (rows && block.count() % kWordLanes == 0 && !tensor_.byte_swapped) {
    codes_ = rows;
    return;
  }
  if (rows) {
    constexpr std::int64_t kAsOneRow[] = {0};
    kernels_.gather_rows(rows, kAsOneRow, 1, block.count() * element_bytes_,
                         rows == origin ? ahead_ : 0, gathered_);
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

bool OperandBuffer::is_all_zero_bits(const Side& side, int words) const {
  const Side zeros{reinterpret_cast<const std::byte*>(kZeros)};
  return kernels_.equal_lines({side, zeros}, tensor_.format->bytes, words * element_bytes_);
}

void OperandBuffer::gather(const std::byte* origin, const Block& block) {
  const int row_bytes = block.columns * element_bytes_;
  if (column_stride_ == element_bytes_ && block.columns >= 8) {
    return kernels_.gather_rows(origin, row_offsets_.data(), block.rows, row_bytes, ahead_,
                                gathered_);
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
