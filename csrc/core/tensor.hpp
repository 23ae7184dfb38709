// A tensor as the core sees it: borrowed memory, and how to step through it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/format.hpp"

namespace ulpcheck {

// One number for each axis, the slowest axis first.
using Dims = std::vector<std::int64_t>;

struct Tensor {
  const std::byte* data = nullptr;  // The element at index zero. Need not be aligned.
  const Format* format = nullptr;   // Of each part, if complex.
  bool complex = false;
  bool byte_swapped = false;
  Dims shape;    // Empty for a scalar, which stands for a constant of any shape.
  Dims strides;  // In bytes, of either sign or zero.

  int element_bytes() const { return format->bytes * (complex ? 2 : 1); }
};

inline bool same_type(const Tensor& x, const Tensor& y) {
  return x.format == y.format && x.complex == y.complex;
}

}  // namespace ulpcheck
