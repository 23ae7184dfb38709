// The CUDA kernel: one pass over the operands that gives all that a report needs.
// cuda/device/variant.cuh lists what the generated source defines before it includes this.
#pragma once

#include "cuda/device/warp_tally.cuh"

namespace ulpcheck::cuda {

// In a step, a warp reads kStepPacks runs of packs. Each thread takes one pack of each run, and
// keeps one bit for each of its elements.
constexpr int kRunElements = kWarpThreads * kPackLanes;
constexpr int kStepElements = kStepPacks * kRunElements;
static_assert(kStepPacks * kPackLanes <= 32);

__forceinline__ Sign as_sign(Sign sign) { return sign; }
__forceinline__ Sign as_sign(bool holds) { return holds ? kTrue : kFalse; }

template <typename Test>
__forceinline__ unsigned bits_where(const Pack<kPackLanes> (&packs)[kStepPacks], Test test) {
  unsigned bits = 0;
#pragma unroll
  for (int bit = kStepPacks * kPackLanes - 1; bit >= 0; --bit) {
    bits = __funnelshift_l(as_sign(test(packs[bit / kPackLanes][bit % kPackLanes])), bits, 1);
  }
  return bits;
}

// A bit mask of the `selected` elements that the prefilter cannot clear.
template <typename Prefilter>
__forceinline__ unsigned doubts_in(const Pack<kPackLanes> (&packs)[kStepPacks], unsigned selected,
                                   const Prefilter& prefilter, const Launch& launch) {
  bool are_identical = launch.identical_bytes_pass;
#pragma unroll
  for (int run = 0; run < kStepPacks; ++run) are_identical &= packs[run].has_identical_sides();
  if (are_identical) return 0;
  const unsigned left = selected & ~bits_where(packs, [&](auto x) { return prefilter.clears(x); });
  return left ? left & ~bits_where(packs, [&](auto x) { return prefilter.clears_special(x); }) : 0;
}

// Calls visit(number, is_active) on each thread's next set bit, until no thread has one left or it
// returns true. An uncleared element thus costs the warp one iteration, not a whole step.
template <typename Visit>
__forceinline__ bool visit_bits(unsigned bits, std::uint64_t first, Visit visit) {
  for (; lanes_where(bits); bits &= bits - 1) {
    const unsigned bit = __ffs(bits) - 1;
    if (visit(first + bit / kPackLanes * kRunElements + bit % kPackLanes, bits != 0)) return true;
  }
  return false;
}

__forceinline__ void check_elements(WarpTally& found, const Launch& launch) {
  const std::uint64_t threads = std::uint64_t{gridDim.x} * kBlockThreads;
  const std::uint64_t thread = std::uint64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  const std::uint64_t elements = launch.elements;
  const std::uint64_t stepped = elements - elements % kStepElements;
  bool probes_zero_output = launch.probes_zero_output, has_zero = false;
  unsigned checked = 0;

  // The tail that does not fill a step is short, so it skips the prefilter.
  for (std::uint64_t number = stepped + thread; lanes_where(number < elements); number += threads) {
    const bool is_active =
        number < elements && is_selected(element_at(launch, Position(launch, number)));
    checked += is_active;
    if (probes_zero_output)
      probes_zero_output = !probe_zero_output(found, launch, number, is_active);
    examine(found, launch, number, is_active);
  }

  auto prefilter = make_prefilter(launch);
  constexpr unsigned kStale = ~0u;
  unsigned watched_ties = kStale;
  for (std::uint64_t first = thread / kWarpThreads * kStepElements + warp_lane() * kPackLanes;
       first < stepped; first += threads / kWarpThreads * kStepElements) {
    Pack<kPackLanes> packs[kStepPacks];
    std::int64_t lowest_index = kNoIndex;
#pragma unroll
    for (int run = 0; run < kStepPacks; ++run) {
      const Position position(launch, first + run * kRunElements);
      packs[run].load(launch, position);
      if (run == 0 || (kAxes > 1 && position.index() < lowest_index))
        lowest_index = position.index();
    }
    // Along one axis the indices only rise, so a tie that is closed stays so.
    if (kAxes > 1 || watched_ties == kStale) {
      const unsigned ties = open_ties(found, lowest_index);
      if (ties != watched_ties) prefilter.set_maxima(just_below(found.maxima, ties));
      watched_ties = ties;
    }
    const unsigned selected = kHasMask ? bits_where(packs, [](auto x) { return is_selected(x); })
                                       : ~0u >> (32 - kStepPacks * kPackLanes);
    const unsigned doubtful = doubts_in(packs, selected, prefilter, launch);
    checked += __popc(selected);

    if (probes_zero_output) {
      // A zero passes against a zero, so only non-zero references are probed.
      const unsigned nonzero =
          selected & bits_where(packs, [](const Element& x) { return x.codes[kExpected] != 0; });
      has_zero |= nonzero != selected;
      probes_zero_output = !visit_bits(nonzero, first, [&](std::uint64_t number, bool is_active) {
        return probe_zero_output(found, launch, number, is_active);
      });
    }
    if (lanes_where(doubtful)) {
      visit_bits(doubtful, first, [&](std::uint64_t number, bool is_active) {
        examine(found, launch, number, is_active);
        return false;
      });
      watched_ties = kStale;
    }
  }

  using Count = unsigned long long;
  const Count all_checked =
      reduce_over_warp(Count{checked}, [](Count x, Count y) { return x + y; });
  const bool any_zero = lanes_where(has_zero);
  in_lane(0, [&] {
    found.checked = all_checked;
    found.has_number |= any_zero;
  });
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, kBlocksPerProcessor)
    compare(const __grid_constant__ Launch launch) {
  constexpr int kWarps = kBlockThreads / kWarpThreads;
  // Raw storage, because a __shared__ variable cannot have a constructor.
  __shared__ std::uint64_t storage[kWarps * sizeof(WarpTally) / sizeof(std::uint64_t)];
  WarpTally* by_warp = reinterpret_cast<WarpTally*>(storage);
  WarpTally& found = by_warp[threadIdx.x / kWarpThreads];
  in_lane(0, [&] { clear(found, launch); });
  check_elements(found, launch);

  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < kWarps; ++warp) merge(found, by_warp[warp]);
  publish(found, launch);
}

}  // namespace ulpcheck::cuda
