// Plans the CUDA kernel for Python, which compiles and launches it.
#include <optional>
#include <utility>
#include <vector>

#include "bindings/bindings.hpp"
#include "bindings/request.hpp"
#include "cuda/plan.hpp"
#include "platform/fp_mode.hpp"

namespace ulpcheck {
namespace {

struct CudaPlan {
  cuda::KernelPlan kernel;
  void* arguments[1] = {};
};

// `locations` has an address and the strides in bytes for each of Job.tensors().
std::optional<CudaPlan> plan_cuda(py::handle job,
                                  const std::vector<std::pair<std::int64_t, Dims>>& locations,
                                  int processors) {
  const Request request = read_request(job, type_only);
  std::vector<cuda::View> views;
  for (const auto& [address, strides] : locations) {
    if (strides.size() != request.shape.size()) throw InvalidValue("each axis needs a stride");
    views.push_back({address, strides});
  }
  auto kernel =
      in_default_fp_mode([&] { return cuda::plan_kernel(Plan(request), views, processors); });
  if (!kernel) return {};
  return CudaPlan{std::move(*kernel)};
}

// The address of cuLaunchKernel's kernelParams array, which lives as long as the plan. `result` is
// memory of the host's that the GPU can write.
std::uintptr_t arguments_for(CudaPlan& plan, std::uintptr_t totals, std::uintptr_t listed,
                             std::uintptr_t result) {
  cuda::Launch& launch = plan.kernel.launch;
  launch.totals = reinterpret_cast<cuda::Totals*>(totals);
  launch.listed = reinterpret_cast<cuda::Extremes*>(listed);
  launch.result = reinterpret_cast<cuda::Result*>(result);
  launch.result->totals = {};  // So that an earlier result is never taken for this one.
  plan.arguments[0] = &launch;
  return reinterpret_cast<std::uintptr_t>(plan.arguments);
}

std::optional<Tally> tally_of(const CudaPlan& plan) {
  const cuda::Result* result = plan.kernel.launch.result;
  if (!result) throw InvalidValue("the kernel has not been launched");
  return in_default_fp_mode([&] { return cuda::tally_of(plan.kernel, *result); });
}

}  // namespace

void bind_cuda(py::module_& module) {
  py::class_<CudaPlan> plan(module, "CudaPlan");
  plan.attr("THREADS") = cuda::kBlockThreads;
  plan.attr("TOTALS_BYTES") = sizeof(cuda::Totals);
  plan.attr("LISTED_BYTES") = cuda::kMaxBlocks * sizeof(cuda::Extremes);
  plan.attr("RESULT_BYTES") = sizeof(cuda::Result);
  plan.def_property_readonly("variant", [](const CudaPlan& x) { return x.kernel.variant; })
      .def_property_readonly("blocks", [](const CudaPlan& x) { return x.kernel.blocks; })
      .def("source",
           [](const CudaPlan& x) {
             return in_default_fp_mode([&] { return cuda::source_of(x.kernel); });
           })
      .def("arguments", arguments_for)
      .def("tally", tally_of);
  module.def("plan_cuda", plan_cuda);
}

}  // namespace ulpcheck
