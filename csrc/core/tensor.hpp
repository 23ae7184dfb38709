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
  Dims shape;                      // Empty for a scalar, which stands for a constant of any shape.
  Dims strides;                    // In bytes, of either sign or zero.
  bool holds_only_region = false;  // For a large tensor that is fetched piece by piece.

  int element_bytes() const { return format->bytes * (complex ? 2 : 1); }
};

inline Dims c_order_strides(const Dims& shape, std::int64_t element_size) {
  Dims strides(shape.size(), element_size);
  for (std::size_t axis = strides.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return strides;
}

inline bool same_type(const Tensor& x, const Tensor& y) {
  return x.format == y.format && x.complex == y.complex;
}

}  // namespace ulpcheck
