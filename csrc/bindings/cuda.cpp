// Plans the CUDA kernel for Python, which compiles and launches it.
#include <cstring>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "bindings/outcome.hpp"
#include "core/fp_mode.hpp"
#include "cuda/plan.hpp"

namespace ulpcheck {
namespace {

// An address on the GPU, the strides in bytes, and the row of the format.
using DeviceArray = std::tuple<std::int64_t, Dims, std::size_t>;

struct CudaPlan {
  cuda::KernelPlan kernel;
  void* arguments[1] = {};
};

// `arrays` has the two sides, then the masks, and then the bounds of the rule and of the cap.
std::optional<CudaPlan> plan_cuda(Dims shape, const std::vector<DeviceArray>& arrays,
                                  const Rule& rule, const std::optional<const Rule*>& cap,
                                  std::size_t format, const std::vector<bool>& selects_zeros,
                                  std::optional<std::pair<Dims, Dims>> region, Goal goal,
                                  bool measures_tolerance_used,
                                  std::optional<std::int64_t> budget_for_zeros, int processors) {
  // The Plan needs only the types, so it is given scalars with no data.
  const auto stand_in = [&](std::size_t number) {
    Tensor tensor;
    tensor.format = &format_at(std::get<2>(arrays.at(number)));
    return tensor;
  };
  Request request;
  request.shape = std::move(shape);
  request.actual = stand_in(0);
  request.expected = stand_in(1);
  for (const bool inverted : selects_zeros) {
    request.selectors.push_back({stand_in(2 + request.selectors.size()), inverted});
  }
  request.rule = &rule;
  request.cap = cap.value_or(nullptr);
  request.format = &format_at(format);
  if (region) request.region = {std::move(region->first), std::move(region->second)};
  request.goal = goal;
  request.measures_tolerance_used = measures_tolerance_used;
  request.budget_for_zeros = budget_for_zeros;

  std::vector<cuda::View> views;
  for (const auto& [address, strides, row] : arrays) {
    if (strides.size() != request.shape.size()) throw InvalidValue("each axis needs a stride");
    views.push_back({address, strides});
  }
  auto kernel =
      in_default_fp_mode([&] { return cuda::plan_kernel(Plan(request), views, processors); });
  if (!kernel) return {};
  return CudaPlan{std::move(*kernel)};
}

// The list of pointers that cuLaunchKernel takes. It lives as long as the plan.
std::uintptr_t arguments_for(CudaPlan& plan, std::uintptr_t totals, std::uintptr_t extremes) {
  cuda::Launch& launch = plan.kernel.launch;
  launch.totals = reinterpret_cast<cuda::Totals*>(totals);
  launch.extremes = reinterpret_cast<cuda::Extremes*>(extremes);
  plan.arguments[0] = &launch;
  return reinterpret_cast<std::uintptr_t>(plan.arguments);
}

template <typename Record>
std::vector<Record> records_in(std::string_view bytes) {
  std::vector<Record> records(bytes.size() / sizeof(Record));
  if (!records.empty()) std::memcpy(records.data(), bytes.data(), records.size() * sizeof(Record));
  return records;
}

std::optional<Outcome> outcome_of(const CudaPlan& plan, std::string_view totals,
                                  std::string_view extremes) {
  auto summary = in_default_fp_mode([&] {
    return cuda::summary_of(plan.kernel, records_in<cuda::Totals>(totals).at(0),
                            records_in<cuda::Extremes>(extremes));
  });
  if (!summary) return {};
  Outcome outcome{std::move(*summary), {}, {}};
  outcome.actual.format = plan.kernel.formats[cuda::kActual];
  outcome.expected.format = plan.kernel.formats[cuda::kExpected];
  return outcome;
}

}  // namespace

void bind_cuda(py::module_& module) {
  py::class_<CudaPlan> plan(module, "CudaPlan");
  plan.attr("THREADS") = cuda::kBlockThreads;
  plan.attr("TOTALS_BYTES") = sizeof(cuda::Totals);
  plan.attr("EXTREMES_BYTES") = sizeof(cuda::Extremes);
  plan.def_property_readonly("variant", [](const CudaPlan& x) { return x.kernel.variant; })
      .def_property_readonly("blocks", [](const CudaPlan& x) { return x.kernel.blocks; })
      .def("source",
           [](const CudaPlan& x) {
             return in_default_fp_mode([&] { return cuda::source_of(x.kernel); });
           })
      .def("arguments", arguments_for)
      .def_static("listed_blocks",
                  [](std::string_view totals) {
                    return records_in<cuda::Totals>(totals).at(0).listed_blocks;
                  })
      .def("outcome", outcome_of);
  module.def("plan_cuda", plan_cuda);
}

}  // namespace ulpcheck
