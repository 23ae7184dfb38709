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

Summary compare_for_python(const Request& request, int threads) {
  const Resources resources = python_resources(threads);
  // Winning the GIL back can take far longer than a small check.
  constexpr std::int64_t kSmall = 4096;
  std::optional<py::gil_scoped_release> released;
  if (size_in_bytes(request.shape, 1).value_or(INT64_MAX) > kSmall) released.emplace();
  return compare(request, resources);
}

using Marks = py::array_t<bool, py::array::c_style>;

Outcome compare_arrays(Dims shape, const Array& actual, const Array& expected, const Rule& rule,
                       const std::optional<const Rule*>& cap, std::size_t format,
                       const std::vector<std::pair<Array, bool>>& masks,
                       std::optional<std::pair<Dims, Dims>> region, int threads, Goal goal,
                       bool measures_tolerance_used, std::optional<std::int64_t> budget_for_zeros,
                       std::optional<Dims> survey_steps, std::optional<Marks> marks,
                       const std::optional<const Outcome*>& earlier) {
  Request request;
  request.shape = std::move(shape);
  request.actual = borrow(actual);
  request.expected = borrow(expected);
  request.rule = &rule;
  request.cap = cap.value_or(nullptr);
  request.format = &format_at(format);
  for (const auto& [mask, selects_zeros] : masks) {
    request.selectors.push_back({borrow(mask), selects_zeros});
  }
  if (region) request.region = {std::move(region->first), std::move(region->second)};
  request.goal = goal;
  request.measures_tolerance_used = measures_tolerance_used;
  request.budget_for_zeros = budget_for_zeros;
  request.survey_steps = std::move(survey_steps);
  if (earlier) request.figures_so_far = (*earlier)->summary.figures;
  if (marks) {
    if (marks->size() != size_in_bytes(request.region ? request.region->shape : request.shape, 1)) {
      throw InvalidValue("the marks must have the size of the region");
    }
    request.marks = reinterpret_cast<std::uint8_t*>(marks->mutable_data());
  }
  Summary summary = compare_for_python(request, threads);
  return {std::move(summary), std::move(request.actual), std::move(request.expected)};
}

// The short way for two arrays of one shape. False leaves the answer open.
bool surely_passes(const Array& actual, const Array& expected, const Rule& rule, bool strongly) {
  Request request;
  request.actual = borrow(actual);
  request.expected = borrow(expected);
  request.shape = request.actual.shape;
  request.rule = &rule;
  request.goal = Goal::kVerdict;
  if (strongly) request.budget_for_zeros = 0;
  if (request.expected.shape != request.shape || !whole_tests(rule).empty()) return false;
  const Summary summary = compare_for_python(request, 0);
  const Strength& strength = summary.strength;
  const bool strong = strength.has_number && (strength.zero_mismatches || !strength.has_nonzero);
  return summary.mismatches == 0 && (strong || !strongly);
}

template <typename T>
py::array_t<T> to_array(const std::vector<T>& values, const Dims& shape) {
  return py::array_t<T>(shape, values.data());
}

// The fields of ulpcheck._engine.survey.Survey.
py::tuple unpack_survey(const Outcome& outcome) {
  const Survey& survey = outcome.summary.survey.value();
  py::dict scatter;
  for (int bin = 0; bin < Survey::kScatterBins; ++bin) {
    const Survey::Column& column = survey.scatter[bin];
    if (column.counts.empty()) continue;
    scatter[py::int_(bin)] = py::make_tuple(to_array(column.counts, {2, Survey::kScatterBins}),
                                            column.least_allowed, column.most_allowed);
  }
  return py::make_tuple(to_array(survey.errors, survey.cells),
                        to_array(survey.shares, survey.cells),
                        to_array(survey.ulp_counts, {2, Survey::kUlpBins}), scatter);
}

}  // namespace

void bind_compare(py::module_& module) {
  py::enum_<Goal>(module, "Goal")
      .value("report", Goal::kReport)
      .value("mismatches", Goal::kMismatches)
      .value("verdict", Goal::kVerdict);
  py::class_<Outcome>(module, "Outcome")
      .def("unpack",
           [](const Outcome& outcome, const Rule& rule) {
             return unpack(outcome, statistics_of(rule, outcome.summary));
           })
      .def("unpack_survey", unpack_survey)
      .def_property_readonly("mismatches",
                             [](const Outcome& outcome) { return outcome.summary.mismatches; })
      .def("merge",
           [](Outcome& outcome, const Outcome& other) {
             in_default_fp_mode([&] { outcome.summary.merge(other.summary); });
           })
      .def(py::pickle(&to_state, &from_state));
  module.attr("LARGEST_SCATTER") = kLargestScatter;
  module.attr("SCATTER_LEAST_EXPONENT") = Survey::kLeastExponent;
  module.def("check_region", [](const Dims& shape, const Dims& anchor, const Dims& extents) {
    check_region({anchor, extents}, shape);
  });
  module.def("compare", compare_arrays);
  module.def("surely_passes", surely_passes);
}

}  // namespace ulpcheck
