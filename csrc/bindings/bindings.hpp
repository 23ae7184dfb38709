// The parts of ulpcheck._core. python/ulpcheck/_core.pyi describes what they add.
#pragma once

#include <pybind11/pybind11.h>

namespace ulpcheck {

void bind_formats(pybind11::module_& module);
void bind_rules(pybind11::module_& module);
void bind_result(pybind11::module_& module);
void bind_compare(pybind11::module_& module);
void bind_cuda(pybind11::module_& module);
void bind_dlpack(pybind11::module_& module);
void bind_tosa(pybind11::module_& module);

// Carry a tally between processes that run the same release.
struct Tally;
pybind11::tuple pickle_tally(Tally tally);
Tally unpickle_tally(const pybind11::tuple& state);

}  // namespace ulpcheck
