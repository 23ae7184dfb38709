// Gathers and decodes one operand's part of a block for the kernels.
#pragma once

#include <cstddef>

#include "engine/traversal/walk.hpp"
#include "kernels/kernels.hpp"
#include "model/tensor.hpp"

namespace ulpcheck {

class OperandBuffer {
 public:
  OperandBuffer(const Tensor& tensor, const Walk& walk, int track, const Kernels& kernels);

  // Points codes() at the block's elements: contiguous, in native byte order, and zero-padded to a
  // multiple of 64 lanes. Memory already in that form is read in place.
  void load(const Block& block);

  // Points codes() at zero bits, until the next load().
  void load_zeros();
  bool is_all_zero_bits() const;

  // Converts codes() to real() and imaginary().
  void decode();

  const Tensor& tensor() const { return tensor_; }
  const std::byte* codes() const { return codes_; }
  const std::byte* code(int lane) const { return codes_ + lane * element_bytes_; }
  const double* real() const { return real_; }
  const double* imaginary() const;

  // False if decode() met a code with stray bits, or an integer beyond 2^50.
  bool ordinary() const { return ordinary_; }

 private:
  void gather(const std::byte* origin, const Block& block, bool dense);
  void swap_bytes(int count);

  const Tensor& tensor_;
  const Kernels& kernels_;
  const Dims& row_offsets_;
  const std::int64_t column_stride_;
  const int track_;
  const int element_bytes_;
  int dense_columns_ = 0;  // Rows of this many columns follow each other without a gap.

  // The block now held.
  const std::byte* origin_ = nullptr;
  int rows_ = 0;
  int columns_ = 0;
  const std::byte* codes_ = nullptr;
  const double* real_ = nullptr;  // Null until decoded.
  bool ordinary_ = true;

  alignas(64) double real_plane_[kBlockLanes];
  alignas(64) double imaginary_plane_[kBlockLanes];
  alignas(64) double interleaved_[2 * kBlockLanes];
  alignas(64) std::byte gathered_[2 * kBlockLanes * sizeof(double)];
};

}  // namespace ulpcheck
