// Plans the CUDA kernel for Python, which compiles and launches it.
#include <cstring>
#include <optional>
#include <string_view>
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

// The address of cuLaunchKernel's kernelParams array, which lives as long as the plan.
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

std::optional<Tally> tally_of(const CudaPlan& plan, std::string_view totals,
                              std::string_view extremes) {
  return in_default_fp_mode([&] {
    return cuda::tally_of(plan.kernel, records_in<cuda::Totals>(totals).at(0),
                          records_in<cuda::Extremes>(extremes));
  });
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
      .def("tally", tally_of);
  module.def("plan_cuda", plan_cuda);
}

}  // namespace ulpcheck
