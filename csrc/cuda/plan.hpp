// Prepares a check for the CUDA kernel, and makes a Tally of what the kernel found.
// This runs on the host and needs no CUDA. Python compiles the kernel and launches it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cuda/launch.hpp"
#include "cuda/layout.hpp"
#include "engine/plan.hpp"
#include "result/tally.hpp"

namespace ulpcheck::cuda {

struct KernelPlan {
  std::string variant;  // Generated source, and the cache key of the compiled kernel.
  std::vector<const Format*> formats;  // Of the operands.
  Launch launch;                       // The caller sets its pointers.
  int blocks;
  Dims shape;
};

// `views` replaces the operands' data and strides. Returns nullopt for an unsupported check.
std::optional<KernelPlan> plan_kernel(const Plan& plan, const std::vector<View>& views,
                                      int processors);

// What NVRTC compiles, with csrc/ and csrc/cuda/device/std/ as its include path.
std::string source_of(const KernelPlan& plan);

// Returns nullopt if the kernel set Totals::needs_host.
std::optional<Tally> tally_of(const KernelPlan& plan, const Result& result);

}  // namespace ulpcheck::cuda
