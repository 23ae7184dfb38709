// ulpcheck._core: arrays in, a summary out. python/ulpcheck/_core.pyi describes it.
#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <complex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "core/compare.hpp"
#include "core/cpu_allowance.hpp"
#include "core/errors.hpp"
#include "core/fp_mode.hpp"
#include "core/isa.hpp"

namespace py = pybind11;

namespace ulpcheck {
namespace {

// An array, the row of its format in the table, and whether it is complex.
using Array = std::tuple<py::array, std::size_t, bool>;

const Format& format_at(std::size_t row) {
  if (row >= formats().size()) throw py::index_error("no such format");
  return formats()[row];
}

Tensor borrow(const Array& source) {
  const auto& [array, row, complex] = source;
  const Tensor tensor{.data = static_cast<const std::byte*>(array.data()),
                      .format = &format_at(row),
                      .complex = complex,
                      .byte_swapped = array.dtype().byteorder() == '>',
                      .shape = Dims(array.shape(), array.shape() + array.ndim()),
                      .strides = Dims(array.strides(), array.strides() + array.ndim())};
  if (tensor.element_bytes() != array.itemsize()) {
    throw InvalidType(
        sentence("elements of ", array.itemsize(), " bytes are not ", tensor.format->name));
  }
  return tensor;
}

// A period is at most 2^65 in size, which python/ulpcheck/_rules.py sees to.
std::optional<Integer> to_period(const std::optional<py::int_>& wrap) {
  if (!wrap) return std::nullopt;
  const auto high = (*wrap >> py::int_(64)).cast<std::int64_t>();
  return (Integer{high} << 64) + PyLong_AsUnsignedLongLongMask(wrap->ptr());
}

py::object to_number(const Value& value, const Tensor& tensor) {
  if (tensor.complex) return py::cast(std::complex(value.real, value.imaginary));
  if (is_float(*tensor.format)) return py::float_(value.real);
  const Integer n = read_integer(*tensor.format, value.code.data());
  if (tensor.format->kind == Kind::kBool) return py::bool_(n != 0);
  return n < 0 ? py::int_(static_cast<std::int64_t>(n)) : py::int_(static_cast<std::uint64_t>(n));
}

py::bytes to_code(const Value& value, const Tensor& tensor) {
  return py::bytes(reinterpret_cast<const char*>(value.code.data()), tensor.element_bytes());
}

py::object to_tuple(const std::optional<Mismatch>& found, const Request& request) {
  if (!found) return py::none();
  return py::make_tuple(
      py::tuple(py::cast(found->position)), to_number(found->actual, request.actual),
      to_number(found->expected, request.expected), found->error, found->allowed, found->ulp_error,
      to_code(found->actual, request.actual), to_code(found->expected, request.expected));
}

py::tuple to_tuple(const Summary& summary, const Request& request) {
  py::list worst;
  for (const Mismatch& mismatch : summary.worst) worst.append(to_tuple(mismatch, request));
  return py::make_tuple(summary.checked, summary.mismatches, summary.nan_mismatches,
                        summary.inf_mismatches, summary.flushed_mismatches, summary.cap_mismatches,
                        summary.figures.max_abs_error, summary.figures.max_rel_error,
                        summary.figures.max_ulp_error, to_tuple(summary.first, request),
                        to_tuple(summary.first_beyond_cap, request), worst);
}

void raise_pending_signals() {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

py::tuple compare_arrays(const Array& actual, const Array& expected, const Rule& rule,
                         const std::optional<const Rule*>& cap, std::size_t format,
                         const std::vector<std::pair<Array, bool>>& masks,
                         std::optional<std::pair<Dims, Dims>> region, int threads) {
  Request request{
      borrow(actual), borrow(expected), &rule, cap.value_or(nullptr), &format_at(format), {}, {}};
  for (const auto& [mask, selects_zeros] : masks) {
    request.selectors.push_back({borrow(mask), selects_zeros});
  }
  if (region) request.region = {std::move(region->first), std::move(region->second)};

  // The environment is read while the GIL keeps Python from changing it.
  const Resources resources{select_kernels(), threads > 0 ? threads : threads_from_environment(),
                            raise_pending_signals};
  Summary summary;
  {
    // Winning the GIL back can take far longer than a small check.
    constexpr py::ssize_t kSmall = 4096;
    std::optional<py::gil_scoped_release> released;
    if (std::get<py::array>(actual).size() > kSmall) released.emplace();
    summary = compare(request, resources);
  }
  return to_tuple(summary, request);
}

void bind_formats(py::module_& module) {
  py::class_<Format>(module, "Format")
      .def_readonly("name", &Format::name)
      .def_readonly("bytes", &Format::bytes)
      .def_readonly("bits", &Format::bits)
      .def_readonly("fraction_bits", &Format::fraction_bits)
      .def_readonly("min_exponent", &Format::min_exponent)
      .def_readonly("max", &Format::max)
      .def_property_readonly("is_float", &is_float);
  module.def("formats", [] { return std::vector(formats().begin(), formats().end()); });
}

// A rule borrows its bounds. The Python rule that owns it keeps them alive.
void bind_rules(py::module_& module) {
  py::enum_<Underflow>(module, "Underflow")
      .value("strict", Underflow::kStrict)
      .value("flush", Underflow::kFlush)
      .value("band", Underflow::kBand);
  py::class_<Rule>(module, "Rule");
  module.def("ulp_rule", ulp_rule);
  module.def("close_rule", close_rule);
  module.def("exact_rule", exact_rule);
  module.def("abs_error_rule", [](const Array& bounds, double lower_bound, double normal_divisor,
                                  Underflow underflow, bool equal_nan) {
    return abs_error_rule(borrow(bounds), lower_bound, normal_divisor, underflow, equal_nan);
  });
  module.def("within_rule", [](double bound, const std::optional<py::int_>& wrap, bool equal_nan) {
    return within_rule(bound, to_period(wrap), equal_nan);
  });
  module.def("within_each_rule",
             [](const Array& bound, const std::optional<py::int_>& wrap, bool equal_nan) {
               return within_rule(borrow(bound), to_period(wrap), equal_nan);
             });
  module.def("joined_rule", [](bool needs_all, std::vector<Rule> members) {
    return joined_rule(needs_all ? Rule::Join::kAll : Rule::Join::kAny, std::move(members));
  });
}

void translate_type_errors(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const InvalidType& error) {
    py::set_error(PyExc_TypeError, error.what());
  }
}

}  // namespace
}  // namespace ulpcheck

PYBIND11_MODULE(_core, module) {
  py::register_local_exception_translator(ulpcheck::translate_type_errors);
  ulpcheck::bind_formats(module);
  ulpcheck::bind_rules(module);
  module.def("compare", ulpcheck::compare_arrays);
  module.def("in_default_fp_mode", [](const py::function& function, const py::args& arguments) {
    return ulpcheck::in_default_fp_mode([&] { return function(*arguments); });
  });
  module.def("isa", [] { return ulpcheck::select_kernels().isa; });
  module.def("cgroup_cpu_quota", ulpcheck::cgroup_cpu_quota);
}
