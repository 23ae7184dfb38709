// What the threads of a warp do together. All 32 must make each of these calls.
#pragma once

namespace ulpcheck::cuda {

__forceinline__ int warp_lane() { return threadIdx.x % kWarpThreads; }
__forceinline__ unsigned lanes_where(bool holds) { return __ballot_sync(~0u, holds); }

template <typename Value, typename Combine>
__forceinline__ Value reduce_over_warp(Value value, Combine combine) {
#pragma unroll
  for (int distance = kWarpThreads / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(~0u, value, distance));
  }
  return value;
}

__forceinline__ unsigned long long sum_over_warp(unsigned long long value) {
  return reduce_over_warp(value, [](auto x, auto y) { return x + y; });
}

// Lets one thread change the warp's shared memory, while no other reads it.
template <typename Change>
__forceinline__ void in_lane(int lane, Change change) {
  __syncwarp();
  if (warp_lane() == lane) change();
  __syncwarp();
}

}  // namespace ulpcheck::cuda
