// What a check found, on its way to Python.
#pragma once

#include <pybind11/pybind11.h>

#include <vector>

#include "core/compare.hpp"
#include "core/statistics.hpp"

namespace ulpcheck {

struct Outcome {
  Summary summary;
  Tensor actual, expected;  // For their types alone: the data may be gone.
};

// The fields of ulpcheck._engine.local.Tally.
pybind11::tuple unpack(const Outcome& outcome, const std::vector<Statistic>& statistics);

// For pickling, between processes that run the same release. A survey is left behind.
pybind11::tuple to_state(Outcome outcome);
Outcome from_state(const pybind11::tuple& state);

// Resources that let Ctrl-C through. Call it with the GIL, which keeps Python from changing the
// environment meanwhile. Zero threads stands for the default.
Resources python_resources(int threads);

}  // namespace ulpcheck
