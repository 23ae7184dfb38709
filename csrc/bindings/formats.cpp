// Python bindings for the number formats.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/request.hpp"
#include "platform/fp_mode.hpp"
#include "platform/isa.hpp"

namespace ulpcheck {
namespace {

// A decoding table, indexed by bit pattern.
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

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

template <double (*kFunction)(const Format&, double)>
Doubles for_each_value(const Format& format, const Doubles& values) {
  Doubles results(Dims(values.shape(), values.shape() + values.ndim()));
  in_default_fp_mode([&] {
    std::transform(values.data(), values.data() + values.size(), results.mutable_data(),
                   [&](double x) { return kFunction(format, x); });
  });
  return results;
}

double ulp_or_nan(const Format& format, double x) {
  return std::isfinite(x) ? ulp(format, x) : NAN;
}

using Bytes = py::array_t<std::uint8_t, py::array::c_style>;

Bytes unpack(const Bytes& packed, int bits, std::int64_t first_bit, std::int64_t count) {
  if (bits < 1 || bits > 8 || first_bit < 0 || count < 0 ||
      count > (8 * packed.size() - first_bit) / bits) {
    throw InvalidValue(
        sentence(packed.size(), " bytes do not hold ", count, " codes of ", bits, " bits"));
  }
  Bytes codes(count);
  unpack_codes(packed.data(), bits, first_bit, count, codes.mutable_data());
  return codes;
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
      .def("ulps", for_each_value<ulp_or_nan>)
      .def("round", for_each_value<round_to>)
      .def("holds", &holds)
      .def("values_of_codes", values_of_codes);
  module.def("unpack_codes", unpack);
  module.def("formats", [] { return std::vector(formats().begin(), formats().end()); });
}

}  // namespace ulpcheck
