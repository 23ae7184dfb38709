// The types with which cuda/plan.cpp specialises the kernel for a check. A variant fixes the
// element types, the layout and the rule's structure. Sizes and tolerances come at run time.
//
// The generated source defines these, and then includes cuda/device/kernel.cuh:
//   kOperands           the two sides, then the masks, then the bounds
//   kAxes               the number of axes after merging contiguous ones
//   kPackLanes          how many neighbouring elements a thread reads at once
//   kStepPacks          how many such packs it loads before it uses any
//   kTileColumns        how many threads of a warp lie along axis 0 of a tile, or zero for no tiles
//   kSameType           whether the two sides have one type
//   kPrefilterBits      the float width of LimitPrefilter, or zero for GeneralPrefilter
//   kMeasuresTolerance  whether Maxima::tolerance_used is measured
//   Rule, Cap           each a Single or a Joined; Cap is Rule again unless kHasCap
//   kByteValues         the value of each code, for each operand that is a float of one byte
#pragma once
#pragma nv_diag_suppress 1097  // The shared headers have attributes for GCC and Clang.

#define ULPCHECK_SIMD_HEADER "kernels/simd/scalar.hpp"

#include "cuda/launch.hpp"

namespace ulpcheck::cuda {

enum class Storage { kBool, kUnsigned, kSigned, kByteFloat, kFloat16, kBfloat16, kWideFloat };
enum class Role { kSide, kMask, kInvertedMask, kBounds };

struct Operand {
  Role role;
  Storage storage;
  int bytes;
  Load load;
};

// `kBounds` is the number of the operand that holds its bounds, if the formula reads any.
template <int kNumber, Formula kFormula, int kBounds, bool kIsBitwise, bool kWraps>
struct Single {};

template <bool kNeedsAll, typename First, typename Second>
struct Joined {};

}  // namespace ulpcheck::cuda
