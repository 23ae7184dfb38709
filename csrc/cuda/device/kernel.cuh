// The CUDA kernel: one pass over the operands that gives all that a report needs.
// cuda/device/variant.cuh lists what the generated source defines before it includes this.
//
// An element goes only as far as it must. The prefilter clears nearly all in registers, each thread
// judges and counts its own doubts, and the warp together records the few that a report may show.
#pragma once

#include "cuda/device/result.cuh"

namespace ulpcheck::cuda {

__forceinline__ Sign as_sign(Sign sign) { return sign; }
__forceinline__ Sign as_sign(bool holds) { return holds ? kTrue : kFalse; }

template <typename Test>
__forceinline__ unsigned bits_where(const Loaded& loaded, Test test) {
  unsigned bits = 0;
#pragma unroll
  for (int bit = kThreadElements - 1; bit >= 0; --bit) {
    bits = __funnelshift_l(as_sign(test(loaded[bit])), bits, 1);
  }
  return bits;
}

// A fast GPU reads 16-bit floats sooner than it can prefilter them one by one.
constexpr bool kTriesAllAtOnce =
    kPrefilterBits == 32 && kSameType && kOperands[kActual].bytes == 2 && !kIsInteger<kActual>;

// Each miss in a row doubles the steps for which the warp goes without that test.
struct Pause {
  int left = 0, next = 0;
};

template <typename Prefilter>
__forceinline__ bool is_all_clear(const Loaded& loaded, const Prefilter& prefilter,
                                  const Launch& launch, Pause& pause) {
  bool is_clear = launch.identical_bytes_pass && loaded.has_identical_sides();
  if constexpr (kTriesAllAtOnce) {
    if (pause.left-- > 0) return is_clear;
    is_clear = is_clear || prefilter.template clears_all<kThreadElements>(loaded);
    constexpr int kLongest = 31;
    pause = lanes_where(!is_clear) ? Pause{pause.next, (2 * pause.next + 1) & kLongest} : Pause{};
  }
  return is_clear;
}

// A bit mask of the `selected` elements that the prefilter cannot clear.
template <typename Prefilter>
__forceinline__ unsigned doubts_in(const Loaded& loaded, unsigned selected,
                                   const Prefilter& prefilter) {
  const unsigned left = selected & ~bits_where(loaded, [&](auto x) { return prefilter.clears(x); });
  return left ? left & ~bits_where(loaded, [&](auto x) { return prefilter.clears_special(x); }) : 0;
}

// A thread's progress through its steps.
struct Scan {
  std::uint64_t step_number;
  bool probes_zero_output;
  bool has_zero_reference = false;
  unsigned checked = 0;
  Pause pause = {};
};

// What the prefilter leaves of a step, as bits of its elements.
struct Left {
  Step step;
  std::int64_t lowest_index;
  unsigned doubts, to_probe;
};

// Goes on to the warp's first whole step of which anything is left, or else to its last. This loop
// is nearly all of the work. It makes no calls, across which its limits would be spilled.
__forceinline__ Left clear_steps(Scan& scan, const Records& records, const Launch& launch) {
  auto prefilter = make_prefilter(launch);
  unsigned watched_ties = ~0u;
  const auto watch_ties = [&](std::int64_t lowest_index) {
    const unsigned ties = open_ties(records, lowest_index);
    if (ties != watched_ties) prefilter.set_maxima(just_below(records.maxima, ties));
    watched_ties = ties;
  };
  // Along one axis the indices only rise, so a tie that is closed stays so.
  if (kAxes == 1) watch_ties(Position(launch, whole_step(launch, scan.step_number).first).index());

  for (const unsigned warps = gridDim.x * kBlockWarps;; scan.step_number += warps) {
    const Step step = whole_step(launch, scan.step_number);
    const Loaded loaded(launch, step);
    if (kAxes > 1) watch_ties(loaded.lowest_index());
    unsigned selected = step.present, to_probe = 0;
    if (kHasMask) selected &= bits_where(loaded, [](auto x) { return is_selected(x); });
    scan.checked += __popc(selected);
    const bool is_clear = is_all_clear(loaded, prefilter, launch, scan.pause);
    const unsigned doubts = is_clear ? 0 : doubts_in(loaded, selected, prefilter);
    if (scan.probes_zero_output) {
      // A zero passes against a zero, so only non-zero references are probed.
      to_probe = selected & bits_where(loaded, [](auto x) { return x.codes[kExpected] != 0; });
      scan.has_zero_reference |= to_probe != selected;
    }
    if (lanes_where(doubts | to_probe) || scan.step_number + warps >= launch.whole_steps) {
      return {step, loaded.lowest_index(), doubts, to_probe};
    }
  }
}

// These few elements skip the prefilter.
__forceinline__ Left take_last_step(Scan& scan, const Launch& launch) {
  const Step step = last_step(launch, scan.step_number);
  const Position position(launch, step.first);
  const unsigned selected = step.present && is_selected(element_at(position));
  scan.checked += selected;
  return {step, position.index(), selected, scan.probes_zero_output ? selected : 0};
}

__forceinline__ void check_elements(WarpTally& found, const Launch& launch) {
  const unsigned thread = blockIdx.x * kBlockThreads + threadIdx.x;
  // Without maxima to start from, the prefilter would doubt every error of the first step.
  if (launch.lists_extremes) record(found.records, launch, thread, thread < launch.elements, false);

  Scan scan{thread / kWarpThreads, launch.probes_zero_output};
  for (; scan.step_number < launch.steps; scan.step_number += gridDim.x * kBlockWarps) {
    const Left left = kTileColumns || scan.step_number < launch.whole_steps
                          ? clear_steps(scan, found.records, launch)
                          : take_last_step(scan, launch);
    if (lanes_where(left.to_probe)) {
      scan.probes_zero_output = !probe_zero_output(found, launch, left.step, left.to_probe);
    }
    if (lanes_where(left.doubts)) {
      judge_doubts(found, launch, left.step, left.doubts, left.lowest_index);
    }
  }

  const unsigned long long checked = sum_over_warp(scan.checked);
  const bool has_zero_reference = lanes_where(scan.has_zero_reference);
  in_lane(0, [&] {
    found.counts[kChecked] = checked;
    found.counts[kNumbers] |= has_zero_reference;
  });
}

extern "C" __global__ void __launch_bounds__(kBlockThreads, kBlocksPerProcessor)
    compare(const __grid_constant__ Launch launch) {
  // Raw storage, because a __shared__ variable cannot have a constructor.
  __shared__ std::uint64_t storage[sizeof(BlockTally) / sizeof(std::uint64_t)];
  BlockTally& by_warp = reinterpret_cast<BlockTally&>(storage);
  WarpTally& found = by_warp[threadIdx.x / kWarpThreads];
  in_lane(0, [&] {
    clear(found.records, launch);
    for (unsigned long long& count : found.counts) count = 0;
  });
  check_elements(found, launch);
  if (publish(by_warp, launch)) write_result(by_warp, launch);
}

}  // namespace ulpcheck::cuda
