// Chooses how the threads of the CUDA kernel share out the elements, and how they load them.
#pragma once

#include <optional>
#include <vector>

#include "cuda/launch.hpp"
#include "engine/plan.hpp"

namespace ulpcheck::cuda {

// Where an operand lies in the GPU's memory.
struct View {
  std::int64_t address;
  Dims strides;  // In bytes, one for each axis of the whole tensor.
};

// What is fixed when the kernel is compiled. cuda/device/variant.cuh explains each number.
struct Layout {
  int axes = 0;
  int pack_lanes = 1;
  int step_packs = 1;
  int tile_columns = 0;
  std::vector<Load> loads;  // For each operand.
};

// Also fills in the launch's sizes, origins and strides. Returns nullopt above kMaxAxes.
std::optional<Layout> lay_out(const Plan& plan, const std::vector<View>& views, Launch& launch);

}  // namespace ulpcheck::cuda
