// A strided view of borrowed memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/format.hpp"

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

// Unravels a flat C-order index.
inline Dims position_of(std::int64_t index, const Dims& shape) {
  Dims position(shape.size());
  for (std::size_t axis = position.size(); axis-- > 0;) {
    position[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return position;
}

// Nothing if an extent is negative, or the extents other than zero overflow.
inline std::optional<std::int64_t> size_in_bytes(const Dims& shape, std::int64_t element_size) {
  bool empty = false;
  for (const std::int64_t extent : shape) {
    empty |= extent == 0;
    if (extent < 0 || __builtin_mul_overflow(element_size, extent ? extent : 1, &element_size))
      return std::nullopt;
  }
  return empty ? 0 : element_size;
}

inline bool same_type(const Tensor& x, const Tensor& y) {
  return x.format == y.format && x.complex == y.complex;
}

}  // namespace ulpcheck
