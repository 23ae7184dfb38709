// The core's entry point.
#pragma once

#include <functional>

#include "model/request.hpp"
#include "result/tally.hpp"

namespace ulpcheck {

// How to run a check. None of it changes the result.
struct Resources {
  const Kernels& kernels;
  int threads = 0;             // The most to use, or 0 for the process's CPU allowance.
  std::function<void()> poll;  // Called now and then on the calling thread. It may throw to stop.
};

// Throws InvalidValue or InvalidType if the request cannot be checked.
Tally compare(const Request& request, const Resources& resources);

}  // namespace ulpcheck
