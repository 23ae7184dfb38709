#include "bindings/outcome.hpp"

#include <pybind11/complex.h>

#include <complex>
#include <optional>

#include "bindings/arrays.hpp"
#include "core/cpu_allowance.hpp"
#include "core/isa.hpp"

namespace ulpcheck {
namespace {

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

void raise_pending_signals() {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace

py::tuple unpack(const Outcome& outcome, const std::vector<Statistic>& statistics) {
  const Summary& summary = outcome.summary;
  py::list worst;
  for (const Mismatch& mismatch : summary.worst) worst.append(to_tuple(mismatch, outcome));
  py::list tests;
  for (const Statistic& test : statistics)
    tests.append(py::make_tuple(test.name, test.value, test.limit, test.passed));
  return py::make_tuple(summary.checked, summary.mismatches, summary.nan_mismatches,
                        summary.inf_mismatches, summary.flushed_mismatches, summary.cap_mismatches,
                        summary.figures.max_abs_error, summary.figures.max_rel_error,
                        summary.figures.max_ulp_error, to_tuple(summary.first, outcome),
                        to_tuple(summary.first_beyond_cap, outcome), worst, summary.unproven,
                        summary.figures.tolerance_used, tests, summary.strength.zero_mismatches,
                        summary.strength.has_nonzero, summary.strength.has_number);
}

Resources python_resources(int threads) {
  return {select_kernels(), threads > 0 ? threads : threads_from_environment(),
          raise_pending_signals};
}

}  // namespace ulpcheck
