// How many bytes ahead of a loop its memory is prefetched. This affects only speed.
#pragma once

namespace ulpcheck {

struct PrefetchDistance {
  int float64;
  int float64_of_three;  // Where bounds or a mask are read too.
  int narrower;
  int undecoded;  // For the loops that only compare codes. Zero is for no prefetch.
};

extern const PrefetchDistance prefetch_distance;  // For this CPU.

}  // namespace ulpcheck
