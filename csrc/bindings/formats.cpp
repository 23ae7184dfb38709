// Shows Python the precision table.
#include <cstring>
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "core/fp_mode.hpp"
#include "core/isa.hpp"

namespace ulpcheck {
namespace {

// The value of each of the 2^8 or 2^16 codes.
py::array_t<double> values_of_codes(const Format& format) {
  if (format.bytes > 2) throw py::value_error("the format has too many codes to list");
  const int count = 1 << 8 * format.bytes;
  std::vector<std::byte> codes(count * format.bytes);
  for (int code = 0; code < count; ++code) {
    std::memcpy(&codes[code * format.bytes], &code, format.bytes);
  }
  py::array_t<double> values(count);
  in_default_fp_mode([&] {
    select_kernels().decode(format, codes.data(), count / kWordLanes, values.mutable_data());
  });
  return values;
}

}  // namespace

void bind_formats(py::module_& module) {
  py::class_<Format>(module, "Format")
      .def_readonly("name", &Format::name)
      .def_readonly("bytes", &Format::bytes)
      .def_readonly("bits", &Format::bits)
      .def_readonly("fraction_bits", &Format::fraction_bits)
      .def_readonly("min_exponent", &Format::min_exponent)
      .def_readonly("max", &Format::max)
      .def_property_readonly("is_float", &is_float)
      .def_property_readonly(
          "saturates", [](const Format& x) { return is_float(x) && x.specials == Specials::kNone; })
      .def("ulp", &ulp)
      .def("holds", &holds)
      .def("values_of_codes", values_of_codes);
  module.def("formats", [] { return std::vector(formats().begin(), formats().end()); });
}

}  // namespace ulpcheck
