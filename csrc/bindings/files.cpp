// Many short reads of a file in one call. Python's cost for each would exceed the read's own.
#include <pybind11/numpy.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

#include "bindings/bindings.hpp"
#include "model/errors.hpp"

namespace py = pybind11;

namespace ulpcheck {
namespace {

using Offsets = py::array_t<std::int64_t, py::array::c_style>;

// Piece i goes to the bytes of the buffer from ends[i - 1] up to ends[i]. Returns false if the file
// ends first.
bool read_pieces(int descriptor, const Offsets& positions, const Offsets& ends,
                 py::array_t<std::uint8_t, py::array::c_style> buffer) {
  if (positions.size() != ends.size()) throw InvalidValue("each piece needs a position and an end");
  std::uint8_t* const bytes = buffer.mutable_data();
  const std::int64_t *position = positions.data(), *end = ends.data();
  const std::int64_t count = ends.size(), room = buffer.size();
  int error = 0;
  {
    const py::gil_scoped_release released;
    for (std::int64_t piece = 0, at = 0; piece < count && !error; ++piece) {
      if (end[piece] < at || end[piece] > room) throw InvalidValue("a piece leaves its buffer");
      for (const std::int64_t begin = at; at < end[piece] && !error;) {
        const auto got =
            pread(descriptor, bytes + at, end[piece] - at, position[piece] + at - begin);
        if (got == 0) return false;
        if (got > 0) at += got;
        if (got < 0 && errno != EINTR) error = errno;
      }
    }
  }
  if (!error) return true;
  errno = error;
  PyErr_SetFromErrno(PyExc_OSError);
  throw py::error_already_set();
}

}  // namespace

void bind_files(py::module_& module) {
  // Converting the buffer would fill a copy.
  module.def("read_pieces", read_pieces, py::arg("descriptor"), py::arg("positions"),
             py::arg("ends"), py::arg("buffer").noconvert());
}

}  // namespace ulpcheck
