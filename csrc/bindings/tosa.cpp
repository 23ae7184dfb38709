// Verifies TOSA outputs for Python.
#include <optional>
#include <string>
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "bindings/outcome.hpp"
#include "tosa/diagnostics.hpp"
#include "tosa/files.hpp"

namespace ulpcheck {
namespace {

// Names and paths need not be UTF-8.
py::object to_str(const std::string& text) {
  return py::bytes(text).attr("decode")("utf-8", "backslashreplace");
}

template <typename Verify>
py::tuple run_without_gil(int threads, Verify verify) {
  const Resources resources = python_resources(threads);
  tosa::Result result;
  {
    const py::gil_scoped_release released;
    result = verify(resources);
  }
  return py::make_tuple(
      result.passed, to_str(result.config.name), result.config.mode,
      py::tuple(py::cast(result.actual.shape)), py::tuple(py::cast(result.expected.shape)),
      result.actual.format->name, result.expected.format->name, to_str(result.reason),
      result.warning, unpack({result.summary, result.actual, result.expected}, result.statistics));
}

// Each list has the data, and then its scales if it has any.
py::tuple verify_arrays(const tosa::OutputConfig& config, const std::vector<Array>& actual,
                        const std::vector<Array>& reference, const std::optional<Array>& bounds,
                        bool strict, int threads) {
  tosa::Inputs inputs{borrow(actual.at(0)), borrow(reference.at(0)), {}, {}, {}};
  if (bounds) inputs.bounds = borrow(*bounds);
  if (actual.size() > 1) inputs.actual_scale = borrow(actual[1]);
  if (reference.size() > 1) inputs.reference_scale = borrow(reference[1]);
  return run_without_gil(threads, [&](const Resources& resources) {
    return tosa::verify(config, inputs, {strict, true}, resources);
  });
}

py::tuple verify_files(std::string descriptor, std::string name, std::vector<std::string> results,
                       std::vector<std::string> references, std::vector<std::string> bounds,
                       bool strict) {
  const tosa::Files files{descriptor, name, results, references, bounds};
  return run_without_gil(0, [&](const Resources& resources) {
    try {
      return tosa::verify_files(files, {strict, true}, resources);
    } catch (const InvalidValue& error) {
      throw InvalidValue(tosa::printable(error.what()));  // It may quote a damaged file.
    }
  });
}

}  // namespace

void bind_tosa(py::module_& module) {
  py::class_<tosa::OutputConfig>(module, "TosaConfig")
      .def(py::init([](std::string_view json, const std::optional<std::string>& name) {
        try {
          return tosa::parse_config(json, name);
        } catch (const InvalidValue& error) {
          throw InvalidValue("config: " + tosa::printable(error.what()));
        }
      }))
      .def_property_readonly("formats", [](const tosa::OutputConfig& config) {
        std::vector<std::string_view> names{config.data.type->format_name};
        if (config.scale) names.push_back(config.scale->type->format_name);
        return names;
      });
  module.def("tosa_verify", verify_arrays);
  module.def("tosa_verify_files", verify_files);
}

}  // namespace ulpcheck
