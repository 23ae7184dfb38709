// Runs a comparison for Python, and hands over what it found.
#include <pybind11/complex.h>

#include <complex>
#include <optional>
#include <utility>
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "core/compare.hpp"
#include "core/cpu_allowance.hpp"
#include "core/fp_mode.hpp"
#include "core/isa.hpp"
#include "core/plan.hpp"

namespace ulpcheck {
namespace {

struct Outcome {
  Summary summary;
  Tensor actual, expected;  // For their types alone: the data may be gone.
};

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

py::object to_tuple(const std::optional<Mismatch>& found, const Outcome& outcome) {
  if (!found) return py::none();
  return py::make_tuple(
      py::tuple(py::cast(found->position)), to_number(found->actual, outcome.actual),
      to_number(found->expected, outcome.expected), found->error, found->allowed, found->ulp_error,
      to_code(found->actual, outcome.actual), to_code(found->expected, outcome.expected));
}

py::tuple unpack(const Outcome& outcome) {
  const Summary& summary = outcome.summary;
  py::list worst;
  for (const Mismatch& mismatch : summary.worst) worst.append(to_tuple(mismatch, outcome));
  return py::make_tuple(summary.checked, summary.mismatches, summary.nan_mismatches,
                        summary.inf_mismatches, summary.flushed_mismatches, summary.cap_mismatches,
                        summary.figures.max_abs_error, summary.figures.max_rel_error,
                        summary.figures.max_ulp_error, to_tuple(summary.first, outcome),
                        to_tuple(summary.first_beyond_cap, outcome), worst);
}

void raise_pending_signals() {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

Outcome compare_arrays(Dims shape, const Array& actual, const Array& expected, const Rule& rule,
                       const std::optional<const Rule*>& cap, std::size_t format,
                       const std::vector<std::pair<Array, bool>>& masks,
                       std::optional<std::pair<Dims, Dims>> region, int threads) {
  Request request{std::move(shape),
                  borrow(actual),
                  borrow(expected),
                  &rule,
                  cap.value_or(nullptr),
                  &format_at(format),
                  {},
                  {}};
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
    if (std::max(std::get<py::array>(actual).size(), std::get<py::array>(expected).size()) > kSmall)
      released.emplace();
    summary = compare(request, resources);
  }
  return {std::move(summary), std::move(request.actual), std::move(request.expected)};
}

}  // namespace

void bind_compare(py::module_& module) {
  py::class_<Outcome>(module, "Outcome")
      .def("unpack", unpack)
      .def("merge", [](Outcome& outcome, const Outcome& other) {
        in_default_fp_mode([&] { outcome.summary.merge(other.summary); });
      });
  module.def("check_region", [](const Dims& shape, const Dims& anchor, const Dims& extents) {
    check_region({anchor, extents}, shape);
  });
  module.def("compare", compare_arrays);
}

}  // namespace ulpcheck
