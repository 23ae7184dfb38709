// Each bind_* function adds its part of ulpcheck._core. python/ulpcheck/_core.pyi has the types.
#pragma once

#include <pybind11/pybind11.h>

namespace ulpcheck {

void bind_formats(pybind11::module_& module);
void bind_files(pybind11::module_& module);
void bind_rules(pybind11::module_& module);
void bind_result(pybind11::module_& module);
void bind_compare(pybind11::module_& module);
void bind_noise(pybind11::module_& module);
void bind_sweep(pybind11::module_& module);
void bind_cuda(pybind11::module_& module);
void bind_dlpack(pybind11::module_& module);
void bind_tosa(pybind11::module_& module);

// The state is raw bytes, so unpickling refuses one from another release.
struct Tally;
pybind11::tuple pickle_tally(Tally tally);
Tally unpickle_tally(const pybind11::tuple& state);

}  // namespace ulpcheck
