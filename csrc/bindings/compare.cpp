// Runs a comparison for Python.
#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "bindings/outcome.hpp"
#include "core/compare.hpp"
#include "core/fp_mode.hpp"
#include "core/plan.hpp"

namespace ulpcheck {
namespace {

Outcome compare_arrays(Dims shape, const Array& actual, const Array& expected, const Rule& rule,
                       const std::optional<const Rule*>& cap, std::size_t format,
                       const std::vector<std::pair<Array, bool>>& masks,
                       std::optional<std::pair<Dims, Dims>> region, int threads,
                       bool measures_tolerance_used) {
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

  request.measures_tolerance_used = measures_tolerance_used;

  const Resources resources = python_resources(threads);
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
      .def("unpack",
           [](const Outcome& outcome, const Rule& rule) {
             return unpack(outcome, statistics_of(rule, outcome.summary));
           })
      .def("merge", [](Outcome& outcome, const Outcome& other) {
        in_default_fp_mode([&] { outcome.summary.merge(other.summary); });
      });
  module.def("check_region", [](const Dims& shape, const Dims& anchor, const Dims& extents) {
    check_region({anchor, extents}, shape);
  });
  module.def("compare", compare_arrays);
}

}  // namespace ulpcheck
