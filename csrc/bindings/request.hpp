// Reads a Python Job (ulpcheck/_engine/job.py) as the core's Request, field by field and by name.
// A Request borrows the job's arrays and rules, so the job must outlive it.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>

#include "engine/compare.hpp"
#include "model/errors.hpp"

namespace ulpcheck {

namespace py = pybind11;

template <std::size_t kSize>
struct Name {
  constexpr Name(const char (&given)[kSize]) { std::copy_n(given, kSize, text); }
  char text[kSize];
};

// pybind11 makes a new string for each use of a name, which would dominate a small check.
template <Name kName>
py::handle interned() {
  static const py::handle name = PyUnicode_InternFromString(kName.text);
  return name;
}

const Format& format_at(std::size_t row);

// `type` is an ElementType of ulpcheck/_base/formats.py.
Tensor borrow(const py::array& array, py::handle type);

// Borrows an InMemory of ulpcheck/_base/tensors.py.
Tensor borrow_tensor(py::handle in_memory);

// A scalar with the tensor's type and no data, for planning a check that runs on a GPU.
Tensor type_only(py::handle tensor);

Budget read_budget(py::handle budget);
Request read_request(py::handle job, Tensor (*read_tensor)(py::handle));

// Resources that poll for signals, so Ctrl-C interrupts a check. Zero threads means the default.
// Hold the GIL: this calls getenv, which would race with a write to os.environ.
Resources python_resources(int threads);

}  // namespace ulpcheck
