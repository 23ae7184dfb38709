// Gathers and decodes one operand's part of a block for the kernels.
#pragma once

#include <cstddef>
#include <optional>

#include "engine/traversal/memory.hpp"
#include "engine/traversal/panel.hpp"
#include "engine/traversal/walk.hpp"
#include "kernels/kernels.hpp"
#include "model/tensor.hpp"

namespace ulpcheck {

class OperandBuffer {
 public:
  OperandBuffer(const Tensor& tensor, const Walk& walk, int track, const Kernels& kernels);

  // Points codes() at the block's elements: contiguous, in native byte order, and zero-padded to a
  // multiple of 64 lanes. Memory already in that form is read in place.
  // With `moves`, it takes the block of the same shape so many further along the moving axis.
  void load(const Block& block, std::int64_t moves = 0) {
    const std::byte* origin = tensor_.data + block.origins[track_] + moves * block_stride_;
    // A constant or a broadcast row repeats, so keep its decoded values.
    if (origin == origin_ && block.rows == rows_ && block.columns == columns_ && !panel_) return;
    codes_ = origin_ = origin;
    rows_ = block.rows;
    columns_ = block.columns;
    real_ = nullptr;
    if (!is_dense(rows_, columns_) || block.count() % kWordLanes != 0 || tensor_.byte_swapped) {
      load_elsewhere(block, origin, moves);
    }
  }

  // As load(), for the first of some blocks along the moving axis. `to_later` is the distance from
  // a block to the one to prefetch.
  Course load_course(const Block& block, std::int64_t to_later);

  // The same for blocks that only the fast paths read. Rows that lie apart may then stay in place,
  // and codes() is not set.
  Course course_of_run(const Block& block, std::int64_t to_later);

  // The codes of block n of a course that begins with `first`, and how far from them to prefetch.
  void follow(const Course& course, const Block& first, std::int64_t n, std::int64_t to_later,
              Side& side) {
    if (course.is_copied) ahead_ = to_later, load(first, n);
    side.codes = course.codes + n * course.step;
    side.ahead = course.follows_walk ? to_later : course.ahead + n * course.ahead_step;
    side.moves = course.moves;
    if (!course.follows_walk) return;
    // The kernels prefetch as many lines as the codes fill, but those may reach into one more.
    if (!course.moves) {
      prefetch(side.codes, to_later + first.count() * element_bytes_ - 1);
    } else if (!rows_go_on_) {
      const std::int64_t last_byte = to_later + first.columns * element_bytes_ - 1;
      for (int row = 0; row < first.rows; ++row)
        prefetch(side.codes, row_offsets_[row] + last_byte);
    }
  }

  // These point codes() at other codes in that form, or at zero bits, until the next load().
  void load_codes(const std::byte* codes, int count);
  void load_zeros();
  void load_values(const double* values) { origin_ = nullptr, real_ = values; }  // Only real().
  bool is_all_zero_bits(const Side& side, int words) const;  // Of codes of this operand.

  // Converts codes() to real() and imaginary().
  void decode();

  const Tensor& tensor() const { return tensor_; }
  int element_bytes() const { return element_bytes_; }

  const std::byte* codes() const { return codes_; }
  const std::byte* code(int lane) const { return codes_ + lane * element_bytes_; }
  const double* real() const { return real_; }
  const double* imaginary() const;

  // False if decode() met a code with stray bits, or an integer beyond 2^50.
  bool ordinary() const { return ordinary_; }

 private:
  bool is_dense(int rows, int columns) const {
    return column_stride_ == element_bytes_ && (rows == 1 || columns == dense_columns_);
  }
  void load_elsewhere(const Block& block, const std::byte* origin, std::int64_t moves);
  void gather(const std::byte* origin, const Block& block);
  void swap_bytes(int count);

  const Tensor& tensor_;
  const Kernels& kernels_;
  const Dims& row_offsets_;
  const std::int64_t column_stride_;
  const std::int64_t block_stride_;
  const int track_;
  const int element_bytes_;
  int dense_columns_ = 0;  // Rows of this many columns follow each other without a gap.
  std::optional<Panel> panel_;
  std::optional<StepMoves> rows_in_place_;
  bool rows_go_on_ = false;  // Whether each row is followed in memory by one of the next block.

  // The block now held.
  const std::byte* origin_ = nullptr;
  int rows_ = 0;
  int columns_ = 0;
  std::int64_t ahead_ = 0;  // From origin_ to the block to prefetch.
  const std::byte* codes_ = nullptr;
  const double* real_ = nullptr;  // Null until decoded.
  bool ordinary_ = true;

  alignas(64) double real_plane_[kBlockLanes];
  alignas(64) double imaginary_plane_[kBlockLanes];
  alignas(64) double interleaved_[2 * kBlockLanes];
  alignas(64) std::byte gathered_[2 * kBlockLanes * sizeof(double)];
};

}  // namespace ulpcheck
