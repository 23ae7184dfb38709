// The elements that a thread takes at once, and their loads.
//
// A warp's work comes in steps. In each, a thread takes kStepPacks packs of kPackLanes neighbours
// along axis 0, and keeps one bit for each element. Without tiles, the packs of the 32 threads
// follow each other in runs. In a tile, a thread's packs are neighbours along axis 1, so that it
// can read a transposed operand by vectors too.
#pragma once

#include "cuda/device/operands.cuh"
#include "cuda/device/warp.cuh"

namespace ulpcheck::cuda {

constexpr int kThreadElements = kStepPacks * kPackLanes;
constexpr int kRunElements = kWarpThreads * kPackLanes;
constexpr unsigned kAllElements = ~0u >> (32 - kThreadElements);

// One thread's share of a step.
struct Step {
  std::uint64_t first;  // The number of its first element.
  unsigned present;     // The bits of the elements that are its own to check.

  __forceinline__ std::uint64_t number_of(const Launch& launch, unsigned bit) const {
    const std::uint64_t pack_stride = kTileColumns ? launch.extents[0].value : kRunElements;
    return first + bit / kPackLanes * pack_stride + bit % kPackLanes;
  }
};

// Moves a run of `count` back inside the axis. Returns how many of it then belong to another run.
__forceinline__ unsigned move_inside(std::uint64_t& start, unsigned count, std::uint64_t extent) {
  if (start + count <= extent) return 0;
  const std::uint64_t excess = start + count - extent;
  start -= excess;
  return excess < count ? excess : count;
}

template <int kColumns = kTileColumns>
__forceinline__ Step whole_step(const Launch& launch, std::uint64_t step) {
  if constexpr (kColumns == 0) {
    return {step * kStepPacks * kRunElements + warp_lane() * kPackLanes, kAllElements};
  } else {
    const Tiling& tiling = launch.tiling;
    std::uint64_t row = divide(step, tiling.column_tiles);
    std::uint64_t column = divide(step, tiling.band_columns);
    row += divide(step, tiling.bands) * tiling.column_tiles.value;
    column = (column * kColumns + warp_lane() % kColumns) * kPackLanes;
    row = (row * (kWarpThreads / kColumns) + warp_lane() / kColumns) * kStepPacks;

    const std::uint64_t width = launch.extents[0].value, height = launch.extents[1].value;
    const unsigned other_lanes = move_inside(column, kPackLanes, width);
    const unsigned other_packs = move_inside(row, kStepPacks, height);
    constexpr unsigned kPack = (1u << kPackLanes) - 1, kFirstLanes = kAllElements / kPack;
    const std::uint64_t own = (kPack >> other_lanes << other_lanes) * kFirstLanes;
    return {(step * height + row) * width + column,
            static_cast<unsigned>(own << other_packs * kPackLanes) & kAllElements};
  }
}

// The elements that fill no whole step come last, one to a thread.
__forceinline__ Step last_step(const Launch& launch, std::uint64_t step) {
  const std::uint64_t number = launch.whole_steps * kStepPacks * kRunElements +
                               (step - launch.whole_steps) * kWarpThreads + warp_lane();
  const bool is_inside = number < static_cast<std::uint64_t>(launch.elements);
  return {is_inside ? number : 0, is_inside};
}

// The elements of a whole step, in registers. Only the words in use take any.
class Loaded {
 public:
  __forceinline__ Loaded(const Launch& launch, const Step& step) {
#pragma unroll
    for (int pack = 0; pack < kStepPacks; ++pack) {
      const Position position(launch, step.first + (kTileColumns ? 0 : pack * kRunElements));
      if (pack == 0 || (kAxes > 1 && position.index() < lowest_index_)) {
        lowest_index_ = position.index();
      }
      for_each_operand([&]<int kOperand>() {
        const std::int64_t* strides = launch.strides[kOperand];
        load<kOperand>(position.address<kOperand>() + (kTileColumns ? pack * strides[1] : 0),
                       strides[0], pack);
      });
    }
  }

  __forceinline__ std::int64_t lowest_index() const { return lowest_index_; }

  __forceinline__ Element operator[](int bit) const {
    Element element;
    for_each_operand([&]<int kOperand>() {
      element.codes[kOperand] = code_in<kOperands[kOperand].bytes>(
          words_[kOperand], byte_of<kOperand>(bit / kPackLanes, bit % kPackLanes));
    });
    return element;
  }

  // Conservative: false unless both sides have one type and are loaded by packs.
  __forceinline__ bool has_identical_sides() const {
    constexpr Operand kRead = kOperands[kActual];
    if constexpr (!kSameType || kRead.load != Load::kPack ||
                  kOperands[kExpected].load != Load::kPack) {
      return false;
    }
    std::uint32_t changes = 0;
#pragma unroll
    for (int word = 0; 4 * word < byte_of<kActual>(kStepPacks, 0); ++word) {
      changes |= words_[kActual][word] ^ words_[kExpected][word];
    }
    return changes == 0;
  }

 private:
  // Where an element lies among an operand's words. Each load starts a new word.
  template <int kOperand>
  static constexpr int byte_of(int pack, int lane) {
    constexpr Operand kRead = kOperands[kOperand];
    const auto padded = [](int bytes) { return bytes < 4 ? 4 : bytes; };
    switch (kRead.load) {
      case Load::kPack:
        return pack * padded(kPackLanes * kRead.bytes) + lane * kRead.bytes;
      case Load::kAcross:
        return lane * padded(kStepPacks * kRead.bytes) + pack * kRead.bytes;
      case Load::kRepeated:
        return pack * padded(kRead.bytes);
      default:
        return (pack * kPackLanes + lane) * padded(kRead.bytes);
    }
  }

  template <int kOperand>
  __forceinline__ void load(std::int64_t address, std::int64_t lane_stride, int pack) {
    constexpr Load kLoad = kOperands[kOperand].load;
    constexpr int kTogether = kLoad == Load::kPack     ? kPackLanes
                              : kLoad == Load::kAcross ? kStepPacks
                                                       : 1;
    constexpr int kLoads = kLoad == Load::kPack || kLoad == Load::kRepeated ? 1 : kPackLanes;
    if (kLoad == Load::kAcross && pack > 0) return;
#pragma unroll
    for (int lane = 0; lane < kLoads; ++lane) {
      load_words<kTogether * kOperands[kOperand].bytes>(
          address + lane * lane_stride, words_[kOperand] + byte_of<kOperand>(pack, lane) / 4);
    }
  }

  std::uint32_t words_[kOperandCount][2 * kThreadElements];
  std::int64_t lowest_index_;
};

}  // namespace ulpcheck::cuda
