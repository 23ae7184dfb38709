// Python bindings for running a comparison and deciding its verdict.
#include <algorithm>
#include <optional>

#include "bindings/bindings.hpp"
#include "bindings/request.hpp"
#include "engine/plan.hpp"
#include "result/verdict.hpp"

namespace ulpcheck {
namespace {

Tally compare_for_python(const Request& request, int threads) {
  const Resources resources = python_resources(threads);
  // Reacquiring the GIL can take far longer than a small check.
  constexpr std::int64_t kSmall = 4096;
  std::optional<py::gil_scoped_release> released;
  if (size_in_bytes(request.shape, 1).value_or(INT64_MAX) > kSmall) released.emplace();
  return compare(request, resources);
}

Tally compare_job(py::handle job, int threads, std::optional<const Tally*> earlier) {
  Request request = read_request(job, borrow_tensor);
  if (earlier) request.maxima_so_far = (*earlier)->maxima;
  return compare_for_python(request, threads);
}

// Fast path for two plain arrays, as building a Job takes longer than a small check. True is a pass
// that needs no warning, false calls for the full check, and nullopt for a Job.
std::optional<bool> arrays_pass(const py::array& actual, py::handle actual_type,
                                const py::array& expected, py::handle expected_type,
                                const Rule& rule, const py::tuple& bounds,
                                bool probes_zero_output) {
  Request request;
  request.actual = borrow(actual, actual_type);
  request.expected = borrow(expected, expected_type);
  request.shape = request.actual.shape;
  request.rule = &rule;
  for (const py::handle tensor : bounds) request.bounds.push_back(borrow_tensor(tensor));
  request.goal = Goal::kVerdict;
  request.probes_zero_output = probes_zero_output;
  const auto fits = [&](const Tensor& x) { return x.shape.empty() || x.shape == request.shape; };
  if (request.expected.shape != request.shape || !std::ranges::all_of(request.bounds, fits) ||
      !whole_tensor_rules(rule).empty())
    return std::nullopt;
  const Verdict verdict = verdict_of(rule, request.budget, compare_for_python(request, 0));
  return verdict.passed && verdict.weakness == Weakness::kNone;
}

}  // namespace

void bind_compare(py::module_& module) {
  py::enum_<Goal>(module, "Goal")
      .value("report", Goal::kReport)
      .value("mismatches", Goal::kMismatches)
      .value("verdict", Goal::kVerdict);
  module.def("check_region", [](const Dims& shape, const Dims& anchor, const Dims& extents) {
    check_region({anchor, extents}, shape);
  });
  module.def("compare", compare_job);
  module.def("arrays_pass", arrays_pass);
  module.def("verdict_of", [](const Rule& rule, py::handle budget, const Tally& tally) {
    return verdict_of(rule, read_budget(budget), tally);
  });
  module.def("allowed_mismatches", [](py::handle budget, std::int64_t checked) {
    return read_budget(budget).allowed(checked);
  });
}

}  // namespace ulpcheck
