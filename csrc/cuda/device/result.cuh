// Merges the tallies of all warps and blocks on the GPU, so that the host waits only once.
//
// All threads of a block call these functions together.
#pragma once

#include "cuda/device/tally.cuh"

namespace ulpcheck::cuda {

using BlockTally = WarpTally[kBlockWarps];

template <typename Record>
__forceinline__ void copy_by_block(Record& to, const Record& from) {
  using Word = unsigned long long;
  static_assert(sizeof(Record) <= kBlockThreads * sizeof(Word));
  if (threadIdx.x < sizeof(Record) / sizeof(Word)) {
    reinterpret_cast<Word*>(&to)[threadIdx.x] =
        latest(reinterpret_cast<const Word*>(&from)[threadIdx.x]);
  }
}

__forceinline__ const Extremes& merge_warps(BlockTally& by_warp) {
  __syncthreads();
  Extremes& merged = by_warp[0].records.extremes;
  if (threadIdx.x < kWarpThreads) {
    const bool is_active = threadIdx.x + 1 < kBlockWarps;
    merge(merged, by_warp[is_active ? threadIdx.x + 1 : 1].records.extremes, is_active);
  }
  __syncthreads();
  return merged;
}

// Whether it has a mismatch, or a peak that no other block has yet beaten.
__forceinline__ bool may_matter(const Extremes& extremes, const Totals& totals) {
  bool matters = extremes.first.rank.index != kNoIndex;
#pragma unroll
  for (int kind = 0; kind < kErrorKinds; ++kind) {
    const double highest = __builtin_bit_cast(double, latest(totals.maxima[kind]));
    matters |= extremes.peaks.indices[kind] != Peaks::kNowhere &&
               maximum_of(extremes.peaks, kind) >= highest;
  }
  return matters;
}

// Gives every thread of the block what its first thread computes.
template <typename Compute>
__forceinline__ int from_first_thread(Compute compute) {
  __shared__ int value;
  if (threadIdx.x == 0) value = compute();
  __syncthreads();
  return value;
}

// Returns whether this block was the last to publish.
__forceinline__ bool publish(BlockTally& by_warp, const Launch& launch) {
  Totals& totals = *launch.totals;
  if (launch.lists_extremes) {
    const Extremes& extremes = merge_warps(by_warp);
    const int place = from_first_thread([&]() -> int {
      return may_matter(extremes, totals) ? atomicAdd(&totals.listed_blocks, 1u) : -1;
    });
    if (place >= 0) copy_by_block(launch.listed[place], extremes);
  }
  __syncthreads();
  if (threadIdx.x < kCounts) {
    unsigned long long count = 0;
    for (const WarpTally& found : by_warp) count += found.counts[threadIdx.x];
    if (count) atomicAdd(&totals.counts[threadIdx.x], count);
  }
  __threadfence();
  __syncthreads();
  return from_first_thread([&] { return atomicAdd(&totals.finished_blocks, 1u) + 1 == gridDim.x; });
}

// The last block to publish calls this.
__forceinline__ void write_result(BlockTally& by_warp, const Launch& launch) {
  __threadfence();
  if (launch.lists_extremes) {
    Records& records = by_warp[threadIdx.x / kWarpThreads].records;
    in_lane(0, [&] { clear(records, launch); });
    const unsigned listed = latest(launch.totals->listed_blocks);
    for (unsigned place = threadIdx.x; lanes_where(place < listed); place += kBlockThreads) {
      merge(records.extremes, launch.listed[place < listed ? place : 0], place < listed);
    }
    copy_by_block(launch.result->extremes, merge_warps(by_warp));
  }
  copy_by_block(launch.result->totals, *launch.totals);
}

}  // namespace ulpcheck::cuda
