// Python bindings for the TOSA verifier.
#include <optional>
#include <string>
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/request.hpp"
#include "tosa/diagnostics.hpp"
#include "tosa/files.hpp"

namespace ulpcheck {
namespace {

// Names and paths need not be UTF-8.
py::object to_str(const std::string& text) {
  return py::bytes(text).attr("decode")("utf-8", "backslashreplace");
}

template <typename Verify>
tosa::Result run_without_gil(int threads, Verify verify) {
  const Resources resources = python_resources(threads);
  const py::gil_scoped_release released;
  return verify(resources);
}

// `actual` and `reference` are each [data], or [data, scales] for a block-scaled output.
tosa::Result verify_arrays(const tosa::OutputConfig& config, const std::vector<py::object>& actual,
                           const std::vector<py::object>& reference,
                           const std::optional<py::object>& bounds, bool strict, int threads) {
  tosa::Inputs inputs{borrow_tensor(actual.at(0)), borrow_tensor(reference.at(0)), {}, {}, {}};
  if (bounds) inputs.bounds = borrow_tensor(*bounds);
  if (actual.size() > 1) inputs.actual_scale = borrow_tensor(actual[1]);
  if (reference.size() > 1) inputs.reference_scale = borrow_tensor(reference[1]);
  return run_without_gil(threads, [&](const Resources& resources) {
    return tosa::verify(config, inputs, {strict, true}, resources);
  });
}

tosa::Result verify_files(std::string descriptor, std::string name,
                          std::vector<std::string> results, std::vector<std::string> references,
                          std::vector<std::string> bounds, bool strict) {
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
  using X = const tosa::Result&;
  py::class_<tosa::Result>(module, "TosaResult")
      .def_readonly("tally", &tosa::Result::tally)
      .def_readonly("verdict", &tosa::Result::verdict)
      .def_readonly("warning", &tosa::Result::warning)
      .def_property_readonly("reason", [](X x) { return to_str(x.reason); })
      .def_property_readonly("name", [](X x) { return to_str(x.config.name); })
      .def_property_readonly("mode", [](X x) { return x.config.mode; })
      .def_property_readonly("shape", [](X x) { return x.actual.shape; })
      .def_property_readonly("expected_shape", [](X x) { return x.expected.shape; })
      .def_property_readonly("dtype", [](X x) { return x.actual.format->name; })
      .def_property_readonly("expected_dtype", [](X x) { return x.expected.format->name; });
  module.def("tosa_verify", verify_arrays);
  module.def("tosa_verify_files", verify_files);
}

}  // namespace ulpcheck
