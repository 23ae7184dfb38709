// Prepares a check for the CUDA kernel, and makes a Tally of what the kernel found.
// This runs on the host and needs no CUDA. Python compiles the kernel and launches it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cuda/launch.hpp"
#include "engine/plan.hpp"
#include "result/tally.hpp"

namespace ulpcheck::cuda {

// Where an operand lies in the GPU's memory.
struct View {
  std::int64_t address;
  Dims strides;  // In bytes, one for each axis of the whole tensor.
};

struct KernelPlan {
  std::string variant;  // Generated source, and the cache key of the compiled kernel.
  std::vector<const Format*> formats;  // Of the operands.
  Launch launch;                       // The caller sets `totals` and `extremes`.
  int blocks;
  Dims shape;
};

// `views` replaces the operands' data and strides. Returns nullopt for an unsupported check.
std::optional<KernelPlan> plan_kernel(const Plan& plan, const std::vector<View>& views,
                                      int processors);

// What NVRTC compiles, with csrc/ and csrc/cuda/device/std/ as its include path.
std::string source_of(const KernelPlan& plan);

// Returns nullopt if the kernel set Totals::needs_host.
std::optional<Tally> tally_of(const KernelPlan& plan, const Totals& totals,
                              std::span<const Extremes> extremes);

}  // namespace ulpcheck::cuda
