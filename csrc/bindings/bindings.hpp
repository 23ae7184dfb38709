// The parts of ulpcheck._core. python/ulpcheck/_core.pyi describes what they add.
#pragma once

#include <pybind11/pybind11.h>

namespace ulpcheck {

void bind_formats(pybind11::module_& module);
void bind_rules(pybind11::module_& module);
void bind_compare(pybind11::module_& module);
void bind_cuda(pybind11::module_& module);
void bind_dlpack(pybind11::module_& module);
void bind_tosa(pybind11::module_& module);

}  // namespace ulpcheck
