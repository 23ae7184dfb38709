// NumPy arrays, as the core's tensors.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <tuple>

#include "core/errors.hpp"
#include "core/tensor.hpp"

namespace ulpcheck {

namespace py = pybind11;

// An array, the row of its format in the table, whether it is complex, and whether it holds only
// the region.
using Array = std::tuple<py::array, std::size_t, bool, bool>;

inline const Format& format_at(std::size_t row) {
  if (row >= formats().size()) throw py::index_error("no such format");
  return formats()[row];
}

inline Tensor borrow(const Array& source) {
  const auto& [array, row, complex, holds_only_region] = source;
  Tensor tensor{.data = static_cast<const std::byte*>(array.data()),
                .format = &format_at(row),
                .complex = complex,
                .byte_swapped = array.dtype().byteorder() == '>',
                .shape = Dims(array.shape(), array.shape() + array.ndim()),
                .strides = Dims(array.strides(), array.strides() + array.ndim()),
                .holds_only_region = holds_only_region};
  if (tensor.element_bytes() != array.itemsize()) {
    throw InvalidType(
        sentence("elements of ", array.itemsize(), " bytes are not ", tensor.format->name));
  }
  return tensor;
}

}  // namespace ulpcheck
