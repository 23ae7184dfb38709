// Chooses the kernels that this CPU can run.
#pragma once

#include "kernels/kernels.hpp"

namespace ulpcheck {

// The kernels for the best instruction set here, or for a lower one that ULPCHECK_ISA names.
const Kernels& select_kernels();

}  // namespace ulpcheck
