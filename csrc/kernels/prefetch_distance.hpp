// How far ahead of a loop its memory is prefetched. That changes the speed, and never a result.
#pragma once

namespace ulpcheck {

// In bytes.
struct PrefetchDistance {
  int float64;
  int narrower;
  int undecoded;  // For the loops that only compare codes. Zero is for no prefetch.
};

extern const PrefetchDistance prefetch_distance;  // For this CPU.

}  // namespace ulpcheck
